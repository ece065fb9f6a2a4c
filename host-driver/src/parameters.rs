//! Run-time parameters: words of control code, to which an application's `.json` gives names.

mod description;

use std::collections::BTreeMap;
use std::sync::Arc;

use bennu_abi::code::{Format, Operation, Reader, txn};
use bennu_regs::{TileCoord, TileKind};

use self::description::{Description, Kernel};
use crate::{ControlCode, Error, Result};

/// Control code whose run-time parameters can be set by name.
///
/// ```
/// use bennu::{ControlCode, Parameters};
/// use bennu_toolchain::samples::Vision;
///
/// let built = Vision::EdgeDetect.graph(128, 16, 1)?.build()?;
/// let code = ControlCode::from_bytes(&built.control_code)?;
///
/// let mut parameters = Parameters::from_json(built.json().as_bytes(), &code)?;
/// parameters.set("level", 40)?;
/// assert_eq!(parameters.get("level")?, 40);
/// let code = parameters.control_code();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Parameters {
    code: ControlCode,
    kernel: Option<String>,
    /// The words of the code that hold each.
    places: BTreeMap<String, Vec<usize>>,
}

/// A write to a core's data memory.
struct Write {
    address: u32,
    value: u32,
    /// Where the value is in the code.
    word: usize,
}

type Writes = BTreeMap<[u8; 2], Vec<Write>>;

impl Parameters {
    /// The size of the largest description.
    pub const MAX_JSON_BYTES: usize = 16 << 20;

    /// Finds in `code` the parameters that Riallto's or our builder's `.json` describes. Other JSON
    /// describes none.
    ///
    /// Riallto's `.seq` files hold each parameter's number in place of a value, and those get the
    /// description's defaults. Values that the code already has are kept.
    pub fn from_json(json: &[u8], code: &ControlCode) -> Result<Self> {
        let Description { application, kernels } = Description::parse(json)?;
        let writes = data_writes(code);
        let of = |kernel: &Kernel| writes.get(&kernel.tile).map_or(&[][..], Vec::as_slice);
        let has_numbers = kernels.iter().all(|kernel| is_numbered(kernel, of(kernel)));
        if !has_numbers && let Some(it) = kernels.iter().find(|it| is_misnumbered(it, of(it))) {
            return Err(description::invalid(format!(
                "the control code numbers the parameters of tile {:?} in another order; ports must \
                 stay in the order of the kernel's arguments",
                it.tile
            )));
        }
        let mut it = Self { code: code.clone(), kernel: application, places: BTreeMap::new() };
        for kernel in &kernels {
            let writes = of(kernel);
            for (rank, port) in kernel.ports.iter().enumerate() {
                let write = match port.address {
                    Some(address) => writes.iter().find(|it| it.address == address),
                    None if has_numbers => writes.iter().find(|it| it.value == port.number),
                    // Riallto keeps a kernel's parameters in order.
                    None => writes.get(rank).filter(|_| writes.len() == kernel.ports.len()),
                };
                let Some(&Write { word, .. }) = write else { continue };
                it.places.entry(port.name.clone()).or_default().push(word);
                if has_numbers {
                    Arc::make_mut(&mut it.code.file).words[word] =
                        word_of(&port.name, port.default)?;
                }
            }
        }
        Ok(it)
    }

    /// The kernel of the xclbin that the description is of, if it says.
    pub fn kernel_name(&self) -> Option<&str> {
        self.kernel.as_deref()
    }

    /// The full name and the value of each, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, i32)> {
        self.places.iter().map(|(name, words)| (name.as_str(), self.value(words)))
    }

    /// The value of one. `PORT` will do for `KERNEL.PORT` if no other name ends so, and letter case
    /// matters only where it tells two apart.
    pub fn get(&self, name: &str) -> Result<i32> {
        Ok(self.value(self.find(name)?))
    }

    /// Changes the one that [`get`](Self::get) would find. The value has 32 bits, with a sign or without.
    pub fn set(&mut self, name: &str, value: i64) -> Result<()> {
        let (words, value) = (self.find(name)?.to_vec(), word_of(name, value)?);
        let file = Arc::make_mut(&mut self.code.file);
        words.into_iter().for_each(|word| file.words[word] = value);
        Ok(())
    }

    /// The code with the present values.
    pub fn control_code(&self) -> ControlCode {
        self.code.clone()
    }

    fn value(&self, words: &[usize]) -> i32 {
        self.code.file.words[words[0]].cast_signed()
    }

    fn find(&self, name: &str) -> Result<&[usize]> {
        fn short(full: &str) -> &str {
            full.rsplit('.').next().unwrap_or(full)
        }
        let rules: [&dyn Fn(&str) -> bool; 3] =
            [&|it| it == name, &|it| short(it) == name, &|it| {
                it.eq_ignore_ascii_case(name) || short(it).eq_ignore_ascii_case(name)
            }];
        for rule in rules {
            let matches = Vec::from_iter(self.places.keys().filter(|it| rule(it)).cloned());
            match &matches[..] {
                [] => {}
                [only] => return Ok(&self.places[only]),
                _ => return Err(Error::AmbiguousParameter { name: name.into(), matches }),
            }
        }
        let available = self.places.keys().cloned().collect();
        Err(Error::UnknownParameter { name: name.into(), available })
    }
}

/// Control code with no description, and so with no parameters.
impl From<ControlCode> for Parameters {
    fn from(code: ControlCode) -> Self {
        Self { code, kernel: None, places: BTreeMap::new() }
    }
}

fn word_of(name: &str, value: i64) -> Result<u32> {
    let word = u32::try_from(value).or(i32::try_from(value).map(i32::cast_unsigned));
    word.map_err(|_| Error::ParameterRange { name: name.into(), value })
}

/// Whether each write holds the number of another of the kernel's parameters.
fn is_numbered(kernel: &Kernel, writes: &[Write]) -> bool {
    let mut numbers = Vec::from_iter(writes.iter().map(|it| it.value));
    numbers.sort_unstable();
    let is_port = |number: &u32| kernel.ports.binary_search_by_key(number, |it| it.number).is_ok();
    kernel.ports.iter().all(|it| it.address.is_none())
        && numbers.is_sorted_by(|a, b| a < b)
        && numbers.iter().all(is_port)
}

/// Whether the writes count up through other ports than the parameters, as they do once a tool has
/// sorted the description's keys. Fewer than three may well be values.
fn is_misnumbered(kernel: &Kernel, writes: &[Write]) -> bool {
    writes.len() >= 3
        && kernel.ports.iter().all(|it| it.address.is_none())
        && writes.iter().all(|it| (it.value as usize) < kernel.port_count)
        && writes.windows(2).all(|pair| pair[0].value + 1 == pair[1].value)
        && !is_numbered(kernel, writes)
}

/// By tile, in the order of their addresses.
fn data_writes(code: &ControlCode) -> Writes {
    let (mut words, mut writes) = (code.file.words.as_slice(), Writes::new());
    let reader = Reader::control_code(&mut words).expect("control code has been checked");
    let value_at = match reader.format() {
        Format::Transaction(txn::Header { version: txn::Version::V0_1, .. }) => 4,
        _ => 2,
    };
    for step in reader.steps(words).flatten() {
        let Operation::Write { address, value } = step.operation else { continue };
        let (tile, address) = TileCoord::split(address);
        if address < TileKind::Compute.data_bytes() {
            let word = step.offset as usize / size_of::<u32>() + value_at;
            writes.entry([tile.column, tile.row]).or_default().push(Write { address, value, word });
        }
    }
    writes.values_mut().for_each(|own| own.sort_by_key(|it| it.address));
    writes
}

#[cfg(test)]
mod tests;
