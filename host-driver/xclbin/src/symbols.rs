//! The names of code, which we keep as JSON in the section that XRT leaves to users.

use std::collections::BTreeMap;

use serde_json::{Value, json};

const VERSION: u64 = 1;
const KEY: &str = "bennu_symbols";

/// The name of a core's code from an address up to the next symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// It may hold any characters.
    pub name: String,
    /// In program memory.
    pub address: u32,
}

/// The symbols of the core in each column and row, in order of address.
pub type Symbols = BTreeMap<(u8, u8), Vec<Symbol>>;

/// They are only advice, so a section that is somebody else's or cannot be read is as good as none.
pub(crate) fn parse(section: &[u8]) -> Option<Symbols> {
    let json: Value = serde_json::from_slice(section).ok()?;
    (json[KEY]["version"] == VERSION).then_some(())?;
    let mut symbols = Symbols::new();
    for entry in json[KEY]["code"].as_array()? {
        let (column, row, address, name) = serde_json::from_value(entry.clone()).ok()?;
        symbols.entry((column, row)).or_default().push(Symbol { name, address });
    }
    symbols.values_mut().for_each(|own| own.sort_by_key(|symbol| symbol.address));
    Some(symbols)
}

pub(crate) fn write(symbols: &Symbols) -> String {
    let entries = symbols.iter().flat_map(|(&(column, row), own)| {
        own.iter().map(move |symbol| json!([column, row, symbol.address, symbol.name]))
    });
    json!({ KEY: { "version": VERSION, "code": Vec::from_iter(entries) } }).to_string()
}
