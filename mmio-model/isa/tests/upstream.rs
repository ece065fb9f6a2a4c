//! Bytes from the real compilers, which show that the encodings are AMD's.

use std::io::Write;

use bennu_isa::Bundle;

const VECTORS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/isa/vectors.tsv");

#[test]
fn all_pairs_match_both_ways() {
    let Ok(table) = std::fs::read_to_string(VECTORS) else {
        writeln!(
            std::io::stderr(),
            "skipped: llvm-aie's encodings are not at ../shared/isa/vectors.tsv"
        )
        .unwrap();
        return;
    };
    let rows: Vec<Vec<&str>> =
        table.lines().skip(1).map(|line| line.split('\t').collect()).collect();
    assert!(rows.len() >= 447);
    for row in rows {
        let [bytes, name, assembly] = row[..] else { panic!("malformed row {row:?}") };
        let bytes = hex::decode(bytes).unwrap();
        let decoded = Bundle::decode(&bytes).unwrap();
        assert_eq!(decoded.instructions()[0].spec.name, name);
        assert_eq!(decoded.to_string().to_lowercase(), assembly.to_lowercase());
        assert_eq!(assembly.parse::<Bundle>().unwrap().encode(), bytes, "{assembly}");
    }
}

/// A function's first bundle in one of AMD's overlays, compiled by Chess.
#[test]
fn the_store_slot_can_move_the_stack_pointer() {
    let bundle = Bundle::decode(&hex::decode("7f484e00654724010e50030b0267").unwrap()).unwrap();
    assert_eq!(bundle.instructions()[2].to_string(), "padds [sp], #288");
}
