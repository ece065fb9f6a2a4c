//! Generates the register table, the field constants and the event numbers from `data/`.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each module's name in the tables, and its variant of `Module`.
const MODULES: [(&str, &str); 4] =
    [("core", "Core"), ("memory", "Memory"), ("memory_tile", "MemoryTile"), ("shim", "Shim")];

/// The modules of each kind of tile.
const TILES: [(&str, &[&str]); 3] =
    [("COMPUTE", &["core", "memory"]), ("MEMORY", &["memory_tile"]), ("INTERFACE", &["shim"])];

struct Register<'a> {
    module: &'a str,
    name: &'a str,
    offset: u32,
    width: u32,
    fields: Vec<Field<'a>>,
}

struct Field<'a> {
    name: &'a str,
    lowest: u32,
    bits: u32,
    access: &'a str,
    reset: u32,
}

struct Event<'a> {
    module: &'a str,
    name: &'a str,
    number: u32,
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=data");
    let registers = fs::read_to_string("data/registers.tsv")?;
    let registers = parse_registers(&registers)?;
    let events = fs::read_to_string("data/events.tsv")?;
    let events = parse_events(&events)?;

    let out = env::var("OUT_DIR")?;
    let out = Path::new(&out);
    fs::write(out.join("table.rs"), table(&registers)?)?;
    fs::write(out.join("fields.rs"), field_constants(&registers)?)?;
    fs::write(out.join("events.rs"), event_constants(&events, &registers)?)?;
    Ok(())
}

fn rows<const N: usize>(text: &str) -> impl Iterator<Item = Result<[&str; N]>> {
    text.lines().skip(1).map(|line| {
        let cells: Vec<_> = line.split('\t').collect();
        cells.try_into().map_err(|_| format!("expected {N} columns: {line}").into())
    })
}

fn number(text: &str) -> Result<u32> {
    Ok(match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16)?,
        None => text.parse()?,
    })
}

fn parse_registers(text: &str) -> Result<Vec<Register<'_>>> {
    let mut registers: Vec<Register> = Vec::new();
    for row in rows(text) {
        let [module, name, offset, width, field, lowest, bits, access, reset] = row?;
        let field = Field {
            name: field,
            lowest: number(lowest)?,
            bits: number(bits)?,
            access,
            reset: number(reset)?,
        };
        match registers.last_mut() {
            Some(last) if (last.module, last.name) == (module, name) => last.fields.push(field),
            _ => registers.push(Register {
                module,
                name,
                offset: number(offset)?,
                width: number(width)?,
                fields: vec![field],
            }),
        }
    }
    registers.sort_by_key(|register| register.offset);
    Ok(registers)
}

fn parse_events(text: &str) -> Result<Vec<Event<'_>>> {
    rows(text)
        .map(|row| {
            let [module, name, value] = row?;
            Ok(Event { module, name, number: number(value)? })
        })
        .collect()
}

fn table(registers: &[Register]) -> Result<String> {
    let mut out = String::new();
    for (tile, modules) in TILES {
        writeln!(out, "static {tile}: &[RegisterInfo] = &[")?;
        for register in registers.iter().filter(|register| modules.contains(&register.module)) {
            let Register { module, name, offset, width, fields } = register;
            let (_, module) = MODULES.iter().find(|known| known.0 == *module).ok_or(*module)?;
            write!(
                out,
                "RegisterInfo {{ module: Module::{module}, name: {name:?}, offset: {offset:#x}, \
                 width: {width}, fields: &["
            )?;
            for Field { name, lowest, bits, access, reset } in fields {
                let access = match *access {
                    "rw" => "ReadWrite",
                    "ro" => "ReadOnly",
                    "wo" => "WriteOnly",
                    "wtc" => "WriteToClear",
                    other => return Err(format!("unknown access type {other}").into()),
                };
                write!(
                    out,
                    "FieldInfo {{ name: {name:?}, lowest: {lowest}, bits: {bits}, \
                     access: Access::{access}, reset: {reset:#x} }},"
                )?;
            }
            writeln!(out, "] }},")?;
        }
        writeln!(out, "];")?;
    }
    Ok(out)
}

fn field_constants(registers: &[Register]) -> Result<String> {
    let mut out = String::new();
    for (module, _) in MODULES {
        writeln!(out, "/// Registers of the `{module}` module.\npub mod {module} {{")?;
        for register in registers.iter().filter(|register| register.module == module) {
            let Register { name, offset, .. } = register;
            writeln!(out, "/// `{name}`.\npub mod {} {{", name.to_lowercase())?;
            writeln!(out, "/// Offset within the tile.\npub const OFFSET: u32 = {offset:#x};")?;
            let named = |field: &&Field| field.bits <= u32::BITS && field.name != "Reserved";
            for Field { name, lowest, bits, access, .. } in register.fields.iter().filter(named) {
                writeln!(
                    out,
                    "/// Bits {}:{lowest}, {access}.\n\
                     pub const {}: crate::Field = crate::Field::new({lowest}, {bits});",
                    lowest + bits - 1,
                    name.to_uppercase(),
                )?;
            }
            writeln!(out, "}}")?;
        }
        writeln!(out, "}}")?;
    }
    Ok(out)
}

fn event_constants(events: &[Event], registers: &[Register]) -> Result<String> {
    let is_group = |event: &&Event| event.name.starts_with("GROUP_");
    let mut out = String::new();
    for (module, _) in MODULES {
        let events = || events.iter().filter(|event| event.module == module);
        writeln!(out, "/// Events of the `{module}` module.\npub mod {module} {{")?;
        for Event { name, number, .. } in events() {
            writeln!(out, "/// Event {number}.\npub const {name}: u8 = {number};")?;
        }
        let names: Vec<_> = events().map(|event| (event.number, event.name)).collect();
        writeln!(out, "pub(super) const NAMES: &[(u8, &str)] = &{names:?};")?;

        // Group events and their enable registers come in the same order, and a group's members
        // are the events that follow it, one for each bit of the register.
        let enables = registers.iter().filter(|register| {
            register.module == module && register.name.starts_with("Event_Group")
        });
        writeln!(out, "pub(super) const GROUPS: &[super::Group] = &[")?;
        for (group, enable) in events().filter(is_group).zip(enables) {
            let first = events().find(|event| event.number > group.number && !is_group(event));
            writeln!(
                out,
                "super::Group {{ event: {}, first: {}, members: {} }},",
                group.number,
                first.ok_or(group.name)?.number,
                enable.fields.len(),
            )?;
        }
        writeln!(out, "];\n}}")?;
    }
    Ok(out)
}
