//! Enumerating metacommands, and creating operators from them.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};

use bennu_ops::{Metacommand, Operator, Settings, Stage, metacommands};

use crate::arguments::{check_size, create, free, give, required, strings, text};
use crate::status::{BennuStatus, Failure, Result, guard};

/// Types, shapes and options.
pub const BENNU_STAGE_CREATION: i32 = 0;
/// Once, to pack the weights.
pub const BENNU_STAGE_INITIALIZATION: i32 = 1;
/// Any number of times after that.
pub const BENNU_STAGE_EXECUTION: i32 = 2;

/// A metacommand for certain types, shapes and options. It belongs to no device and holds no weights.
pub struct BennuOperator(pub(crate) Operator);

/// An operator that the array can run. Its strings last for ever.
#[repr(C)]
pub struct BennuMetacommand {
    /// The size of this structure.
    pub struct_size: usize,
    /// Such as "gemm".
    pub name: *const c_char,
    /// What it computes.
    pub summary: *const c_char,
    /// How many parameters it has, by BENNU_STAGE value.
    pub parameter_counts: [usize; 3],
}

/// A parameter of one stage of a metacommand. Its strings last for ever.
#[repr(C)]
pub struct BennuParameter {
    /// The size of this structure.
    pub struct_size: usize,
    /// Its name.
    pub name: *const c_char,
    /// "tensor", "flag", "integer", "integers", "real" or "choice"; or for a buffer "input" or "output".
    pub kind: *const c_char,
    /// What it means.
    pub summary: *const c_char,
    /// Whether every operator of the metacommand needs it.
    pub is_required: bool,
}

/// A buffer that one stage of an operator takes. Its strings last for ever.
#[repr(C)]
pub struct BennuBinding {
    /// The size of this structure.
    pub struct_size: usize,
    /// The parameter's name.
    pub name: *const c_char,
    /// The least size of the buffer, in bytes.
    pub size: usize,
    /// Whether the stage writes it.
    pub is_output: bool,
    /// Such as "int8", or NULL for the persistent and the temporary buffer.
    pub data_type: *const c_char,
    /// How many axes the tensor has.
    pub rank: usize,
    /// The length of each.
    pub shape: [usize; 8],
}

/// A string of the contract, of which there are only so many, as C wants it.
fn lasting(text: &'static str) -> *const c_char {
    static STRINGS: Mutex<BTreeMap<&str, CString>> = Mutex::new(BTreeMap::new());
    let mut strings = STRINGS.lock().unwrap_or_else(PoisonError::into_inner);
    strings.entry(text).or_insert_with(|| CString::new(text).unwrap_or_default()).as_ptr()
}

fn stage_of(stage: i32) -> Result<Stage> {
    match stage {
        BENNU_STAGE_CREATION => Ok(Stage::Creation),
        BENNU_STAGE_INITIALIZATION => Ok(Stage::Initialization),
        BENNU_STAGE_EXECUTION => Ok(Stage::Execution),
        _ => Err(Failure::invalid(format!("{stage} is no BENNU_STAGE value"))),
    }
}

fn nth<'a, T>(items: &'a [T], index: usize, what: &str) -> Result<&'a T> {
    let beyond = || Failure::invalid(format!("there is no {what} {index}, only {}", items.len()));
    items.get(index).ok_or_else(beyond)
}

/// How many metacommands there are.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_metacommand_count() -> usize {
    metacommands().len()
}

/// Describes metacommand number `index`.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_metacommand_describe(
    index: usize,
    out: Option<&mut BennuMetacommand>,
) -> BennuStatus {
    guard(|| {
        let (out, it) = (required(out, "out")?, nth(metacommands(), index, "metacommand")?);
        check_size::<BennuMetacommand>(out.struct_size, "out")?;
        (out.name, out.summary) = (lasting(it.name), lasting(it.summary));
        out.parameter_counts = std::array::from_fn(|stage| it.parameters(Stage::ALL[stage]).len());
        Ok(())
    })
}

/// Describes parameter number `index` of one stage of the metacommand `name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bennu_metacommand_parameter(
    name: *const c_char,
    stage: i32,
    index: usize,
    out: Option<&mut BennuParameter>,
) -> BennuStatus {
    guard(|| {
        // SAFETY: the header asks for a string.
        let (name, out) = (required(unsafe { text(name) }, "name")?, required(out, "out")?);
        check_size::<BennuParameter>(out.struct_size, "out")?;
        let it =
            *nth(&Metacommand::named(&name)?.parameters(stage_of(stage)?), index, "parameter")?;
        [out.name, out.kind, out.summary] = [it.name, it.kind.name(), it.summary].map(lasting);
        out.is_required = it.is_required;
        Ok(())
    })
}

/// Builds the programs of the metacommand `name`, from `count` settings such as "a=int8[64,32]" and "shift=7".
/// Settings that make sense but are not supported give BENNU_STATUS_UNAVAILABLE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bennu_operator_create(
    name: *const c_char,
    settings: *const *const c_char,
    count: usize,
    out: Option<&mut MaybeUninit<*mut BennuOperator>>,
) -> BennuStatus {
    create(out, || {
        // SAFETY: the header asks for a string, and for so many more.
        let (name, pairs) = unsafe { (text(name), strings(settings, count, "settings")?) };
        let settings = pairs.iter().try_fold(Settings::new(), |settings, pair| {
            let wrong = || Failure::invalid(format!("the setting {pair:?} is not KEY=VALUE"));
            pair.split_once('=')
                .map(|(key, value)| settings.with(key.trim(), value))
                .ok_or_else(wrong)
        })?;
        Ok(BennuOperator(Operator::create(&required(name, "name")?, &settings)?))
    })
}

/// How many buffers a stage of the operator takes.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_operator_binding_count(
    op: Option<&BennuOperator>,
    stage: i32,
    out: Option<&mut MaybeUninit<usize>>,
) -> BennuStatus {
    give(out, || Ok(required(op, "op")?.0.bindings(stage_of(stage)?).len()))
}

/// Describes buffer number `index` of a stage of the operator.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_operator_binding(
    op: Option<&BennuOperator>,
    stage: i32,
    index: usize,
    out: Option<&mut BennuBinding>,
) -> BennuStatus {
    guard(|| {
        let (bindings, out) =
            (required(op, "op")?.0.bindings(stage_of(stage)?), required(out, "out")?);
        check_size::<BennuBinding>(out.struct_size, "out")?;
        let it = nth(&bindings, index, "binding")?;
        let shape = it.tensor.as_ref().map_or(&[][..], |tensor| &tensor.shape);
        (out.name, out.size, out.is_output) = (lasting(it.name), it.bytes, it.is_output);
        out.data_type =
            it.tensor.as_ref().map_or(std::ptr::null(), |it| lasting(it.data_type.name()));
        (out.rank, out.shape) =
            (shape.len(), std::array::from_fn(|axis| shape.get(axis).map_or(0, |&it| it)));
        Ok(())
    })
}

/// Frees an operator. Lists that have recorded it keep what they need.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_operator_free(op: Option<Box<BennuOperator>>) {
    free(op);
}
