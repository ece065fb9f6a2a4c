//! Turns the tables in `tables/` into static Rust data.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

/// The slot columns of `bundles.tsv`, in the order in which a bundle is printed.
const SLOTS: [&str; 8] = ["ldb", "lda", "st", "alu", "mv", "lng", "vec", "nop"];

/// Column name to cell. Cells that hold `-` are left out.
type Row = BTreeMap<String, String>;

fn main() {
    println!("cargo::rerun-if-changed=tables");
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    for (file, code) in [
        ("registers.rs", registers()),
        ("specs.rs", classes() + &specs()),
        ("formats.rs", formats()),
    ] {
        fs::write(Path::new(&out).join(file), code).expect("OUT_DIR is writable");
    }
}

fn table(name: &str) -> Vec<Row> {
    let text = fs::read_to_string(format!("tables/{name}.tsv")).expect("the table exists");
    let mut lines = text.lines().map(|line| line.split('\t').map(String::from));
    let header = lines.next().expect("the table has a header");
    lines.map(|cells| header.clone().zip(cells).filter(|(_, cell)| cell != "-").collect()).collect()
}

fn grouped(name: &str, key: &str) -> BTreeMap<String, Vec<Row>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for row in table(name) {
        groups.entry(row[key].clone()).or_default().push(row);
    }
    groups
}

fn slice(items: impl IntoIterator<Item = String>) -> String {
    format!("&[{}]", items.into_iter().collect::<Vec<_>>().join(", "))
}

/// A comma-separated cell as a slice.
fn list(cell: Option<&String>, item: impl Fn(&str) -> String) -> String {
    slice(cell.into_iter().flat_map(|cell| cell.split(',')).map(item))
}

fn optional(cell: Option<&String>, enumeration: &str) -> String {
    cell.map_or("None".into(), |cell| format!("Some({})", variant(enumeration, cell)))
}

/// `load+store` becomes `Effect::LoadStore`.
fn variant(enumeration: &str, name: &str) -> String {
    let capitalise = |word: &str| word[..1].to_uppercase() + &word[1..].to_lowercase();
    format!("{enumeration}::{}", name.split(['_', '+']).map(capitalise).collect::<String>())
}

/// `crF2FMask` becomes `CR_F2F_MASK`.
fn constant(register: &str) -> String {
    let letters: Vec<char> = register.replace(':', "_").chars().collect();
    let mut name = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let beside_lowercase = |at| letters.get(at).is_some_and(char::is_ascii_lowercase);
        if letter.is_uppercase() && at > 0 && (beside_lowercase(at - 1) || beside_lowercase(at + 1))
        {
            name.push('_');
        }
        name.push(letter.to_ascii_uppercase());
    }
    name
}

fn register(name: &str) -> String {
    format!("Register::{}", constant(name))
}

fn bit_range(cell: &str) -> String {
    let (lowest, width) = cell.split_once('+').expect("a bit range is lowest+width");
    format!("BitRange {{ lowest: {lowest}, width: {width} }}")
}

fn registers() -> String {
    let rows = table("registers");
    let mut code = format!(
        "impl Register {{\n/// How many there are.\npub const COUNT: usize = {};\n",
        rows.len()
    );
    for (id, row) in rows.iter().enumerate() {
        let name = &row["name"];
        writeln!(code, "/// `{name}`.\npub const {}: Self = Self({id});", constant(name)).unwrap();
    }
    let infos = slice(rows.iter().map(|row| {
        format!(
            "\nInfo {{ name: {:?}, assembly: {:?}, family: {}, bits: {}, sign_extends: {}, parts: {} }}",
            row["name"],
            row["asm"],
            variant("Family", &row["family"]),
            row["bits"],
            row.get("extend").is_some_and(|extend| extend == "sign"),
            list(row.get("parts"), register),
        )
    }));
    code + &format!("}}\nstatic INFO: &[Info] = {infos};\n")
}

fn classes() -> String {
    let mut code = String::new();
    for (name, rows) in grouped("register_classes", "class") {
        let mut by_value =
            vec!["None".to_string(); 1 << rows[0]["field_bits"].parse::<u8>().unwrap()];
        for row in &rows {
            by_value[row["value"].parse::<usize>().unwrap()] =
                format!("Some({})", register(&row["register"]));
        }
        let (id, by_value) = (name.to_uppercase(), slice(by_value));
        writeln!(code, "static CLASS_{id}: RegisterClass = RegisterClass {{ name: {name:?}, by_value: {by_value} }};")
            .unwrap();
    }
    code
}

fn operand(row: &Row) -> String {
    let kind = match row["kind"].as_str() {
        "reg" => format!("Register(&CLASS_{})", row["class"].to_uppercase()),
        "uimm" => format!("Unsigned {{ scale: {} }}", row["scale"]),
        "simm" => format!("Signed {{ scale: {} }}", row["scale"]),
        "nimm" => format!("Negative {{ scale: {} }}", row["scale"]),
        "addr" => "Address".into(),
        other => panic!("unknown operand kind {other}"),
    };
    format!(
        "OperandSpec {{ name: {:?}, direction: {}, kind: OperandKind::{kind}, bits: {} }}",
        row["operand"],
        variant("Direction", &row["direction"].replace("inout", "in_out")),
        list(row.get("bits"), bit_range),
    )
}

fn position(operands: &[Row], name: &str) -> Option<usize> {
    operands.iter().position(|operand| operand["operand"] == name)
}

fn access(row: &Row, operands: &[Row]) -> String {
    let target = match row["operand"].as_str() {
        "mem" => "Memory".into(),
        "mod.dc" => "Counter".into(),
        "mod.dc_hi" => "OuterCounter".into(),
        name => match position(operands, name) {
            Some(index) => format!("Operand({index})"),
            None => format!("Register({})", register(name)),
        },
    };
    format!(
        "Access {{ target: Target::{target}, write: {}, cycle: {}, bypass: {}, bypass_only_for: {} }}",
        row["access"] == "write",
        row["cycle"],
        optional(row.get("bypass"), "Bypass"),
        optional(row.get("bypass_only_for"), "Family"),
    )
}

fn resource(row: &Row, operands: &[Row]) -> String {
    let only_if = row.get("only_if").map_or("None".into(), |condition| {
        let (name, families) = condition.split_once('=').expect("a condition is operand=families");
        let index = position(operands, name).expect("the condition names an operand");
        format!(
            "Some(({index}, {}))",
            slice(families.split(',').map(|name| variant("Family", name)))
        )
    });
    format!(
        "ResourceUse {{ unit: {:?}, first_cycle: {}, last_cycle: {}, exclusive: {}, only_if: {only_if} }}",
        row["resource"],
        row["first_cycle"],
        row["last_cycle"],
        row["use"] == "holds",
    )
}

fn specs() -> String {
    let rows = table("instructions");
    let operands = grouped("operands", "instruction");
    let timing = grouped("timing", "instruction");
    let resources = grouped("resources", "timing_class");

    let mut code = format!("static SPECS: [Spec; {}] = [\n", rows.len());
    for (id, row) in rows.iter().enumerate() {
        let (name, syntax) = (&row["name"], &row["syntax"]);
        let operands = operands.get(name).map_or(&[][..], Vec::as_slice);
        let uses = resources.get(&row["timing_class"]).into_iter().flatten();
        writeln!(
            code,
            "Spec {{ id: {id}, name: {name:?}, mnemonic: {:?}, syntax: {syntax:?}, slot: {}, mask: {}, value: {}, \
             spare: {}, effect: {}, delay_slots: {}, operands: {}, timing: {}, resources: {} }},",
            syntax.split(' ').next().unwrap(),
            variant("Slot", &row["slot"]),
            row["mask"],
            row["value"],
            row["spare"],
            variant("Effect", row.get("effect").map_or("none", String::as_str)),
            row["delay_slots"],
            slice(operands.iter().map(operand)),
            slice(timing.get(name).into_iter().flatten().map(|row| access(row, operands))),
            slice(uses.map(|row| resource(row, operands))),
        )
        .unwrap();
    }

    let patterns = slice(SLOTS.map(|slot| {
        let mut members: Vec<_> =
            rows.iter().enumerate().filter(|(_, row)| row["slot"] == slot).collect();
        members.sort_by_key(|(_, row)| !row["syntax"].starts_with("nop"));
        slice(
            members
                .iter()
                .map(|(id, row)| format!("({}, {}, &SPECS[{id}])", row["mask"], row["value"])),
        )
    }));
    code + &format!("];\nstatic PATTERNS: &[&[(u64, u64, &Spec)]] = {patterns};\n")
}

fn formats() -> String {
    let formats = slice(table("bundles").iter().map(|row| {
        let slots = SLOTS.iter().filter_map(|&slot| {
            Some(format!("({}, {})", variant("Slot", slot), bit_range(row.get(slot)?)))
        });
        format!(
            "\nFormat {{ name: {:?}, size: {}, mask: {}, value: {}, spare: {}, slots: {} }}",
            row["name"],
            row["bytes"],
            row["mask"],
            row["value"],
            row["spare"],
            slice(slots),
        )
    }));
    format!("static FORMATS: &[Format] = {formats};\n")
}
