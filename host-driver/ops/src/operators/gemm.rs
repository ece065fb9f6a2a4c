//! General matrix products.

use bennu_toolchain::kernel::{Kernel, Vector, bf16};

use crate::contract::{Declared, Role};
use crate::kernels::finish::{Activation, Finish};
use crate::kernels::real::{self, Real};
use crate::plan::{Plan, SCRATCH, View};
use crate::product::{Dataflow, Matrices, Wishes};
use crate::settings::{Given, invalid};
use crate::{DataType, Error, Kind, Metacommand, Result, Stage, Tensor};

pub(super) const METACOMMAND: Metacommand = Metacommand {
    name: "gemm",
    summary: "out = activation(alpha * a * b + bias + beta * c), in int8, int16 or bf16",
    parameters: &[
        Declared::required("a", Role::Input, "[batch..., m, k]"),
        Declared::required("b", Role::WeightOrInput, "[k, n], or [batch..., k, n]"),
        Declared::optional("bias", Role::Weight, "[n], of int32 or bf16"),
        Declared::optional("c", Role::Input, "the shape of out; only bf16"),
        Declared::required("out", Role::Output, "[batch..., m, n]"),
        Declared::setting("transpose_a", Kind::Flag, "a is [k, m]"),
        Declared::setting("transpose_b", Kind::Flag, "b is [n, k]"),
        Declared::setting(
            "constant_b",
            Kind::Flag,
            "b is bound at initialization; true by default",
        ),
        Declared::setting("alpha", Kind::Real, "1 by default; only bf16"),
        Declared::setting("beta", Kind::Real, "1 by default; only with c"),
        SHIFT,
        ACTIVATION,
        OUT_TYPE,
        Declared::setting(
            "dataflow",
            Kind::Choice(&["broadcast", "systolic"]),
            "by default the quicker",
        ),
        Declared::setting("cores", Kind::Integer, "the most to use; 16 by default"),
    ],
    plan,
};

pub(super) const SHIFT: Declared = Declared::setting(
    "shift",
    Kind::Integer,
    "integers become (sum + 2^(shift-1)) >> shift, saturated, in the inputs' type",
);
pub(super) const ACTIVATION: Declared = Declared::setting(
    "activation",
    Kind::Choice(&["none", "relu", "gelu"]),
    "gelu is only for bf16",
);
pub(super) const OUT_TYPE: Declared = Declared::setting(
    "out_type",
    Kind::Choice(&["int8", "int16", "int32", "bf16", "float32"]),
    "by default bf16, or int32 if there is no shift",
);

/// What the settings say should become of the sums of `factor`s.
pub(super) fn finish(given: &Given, factor: DataType) -> Result<Finish> {
    use DataType::{Bf16, Float32, Int8, Int16, Int32};
    let activation = Activation::chosen(given);
    let (alpha, shift) = (given.real("alpha", 1.0), given.integer("shift"));
    let refused = [
        ("shift", factor == Bf16 && shift.is_some()),
        ("alpha", factor != Bf16 && alpha != 1.0),
        ("c", factor != Bf16 && given.has("c")),
        ("gelu", factor != Bf16 && activation == Activation::Gelu),
    ];
    if let Some((name, _)) = refused.iter().find(|it| it.1) {
        return Err(Error::Unsupported(format!("{name} with {factor} inputs")));
    }
    // The first is the default.
    let (types, most_shift): (&[_], _) = match (factor, shift) {
        (Bf16, _) => (&[Bf16, Float32], 0),
        (Int8, None) => (&[Int32, Int16, Int8], 0),
        (Int8, _) => (&[Int8, Int16], 31),
        (_, None) => (&[Int32, Int16], 0),
        _ => (&[Int16, Int32], 47),
    };
    let (shift, output) = (shift.unwrap_or(0), given.choice("out_type").and_then(DataType::named));
    if shift > most_shift {
        return Err(invalid("shift", shift, format!("at most {most_shift} for {factor}")));
    }
    let output = output.unwrap_or(types[0]);
    if !types.contains(&output) {
        let names: Vec<_> = types.iter().map(|it| it.name()).collect();
        return Err(invalid("out_type", output, format!("{} here", names.join(" or "))));
    }
    Ok(Finish { alpha, shift: shift as i32, activation, output })
}

/// The optional bias of `columns` sums of the tensor `factor`, with elements of 32 bits.
pub(super) fn bias(
    given: &Given,
    plan: &mut Plan,
    factor: &'static str,
    columns: usize,
) -> Result<Option<View>> {
    let is_float = given.tensor(factor).data_type == DataType::Bf16;
    let data_type = if is_float { DataType::Bf16 } else { DataType::Int32 };
    given.expect("bias", &Tensor::new(data_type, &[columns]), factor)?;
    let bias = plan.optional(given, "bias", Stage::Initialization);
    bias.map(|it| if is_float { plan.widened(&it) } else { Ok(it) }).transpose()
}

fn plan(given: &Given, plan: &mut Plan) -> Result<()> {
    let types = [DataType::Int8, DataType::Int16, DataType::Bf16];
    let (a, b) = (given.typed("a", &types[..], 2), given.typed("b", &types[..], 2));
    let (factor, pair) = (given.tensor("a").data_type, ["a", "b"]);
    given.agree(pair, factor == given.tensor("b").data_type, "they must have one type")?;
    let (batch, b_batch) = (leading(a?), leading(b?));
    let mut matrices = |name, stage, flag| {
        let view = plan.input(given, name, stage);
        let [.., rows, columns] = view.shape()[..] else { unreachable!("the rank is checked") };
        let view = view.reshape(&[view.elements() / (rows * columns), rows, columns]);
        if given.flag(flag, false) { view.permute(&[0, 2, 1]) } else { view }
    };
    let b_stage =
        if given.flag("constant_b", true) { Stage::Initialization } else { Stage::Execution };
    let a = matrices("a", Stage::Execution, "transpose_a");
    let b = matrices("b", b_stage, "transpose_b");
    let (rows, columns) = (a.len(1), b.len(2));
    let rule = format!("a has a depth of {} and b of {}, which must be equal", a.len(2), b.len(1));
    given.agree(pair, a.len(2) == b.len(1), &rule)?;
    let is_shared = b.len(0) == 1 && b_batch.len() <= batch.len();
    given.agree(pair, is_shared || b_batch == batch, "b must have the batch of a, or none")?;

    let finish = finish(given, factor)?;
    let shape = [batch, &[rows, columns]].concat();
    given.expect("c", &Tensor::new(factor, &shape), "a")?;
    if given.has("beta") && !given.has("c") {
        return Err(Error::Missing { metacommand: "gemm with beta", name: "c" });
    }
    let bias = bias(given, plan, "b", columns)?.map(|it| it.repeat(0, b.len(0)));
    let c = plan.optional(given, "c", Stage::Execution);
    let out = plan.output("out", Tensor::new(finish.output, &shape))?;
    let dataflow = given.choice("dataflow").map(|name| match name {
        "systolic" => Dataflow::Systolic,
        _ => Dataflow::Broadcast,
    });
    let most_cores = given.integer("cores").unwrap_or(Wishes::NONE.most_cores);
    if most_cores == 0 {
        return Err(invalid("cores", 0, "1 or more"));
    }
    let wishes = Wishes { dataflow, most_cores };
    let Some(c) = c else {
        return plan.multiply(&Matrices { a, b, bias, out }, factor, finish, wishes);
    };
    let sums = plan.allocate(SCRATCH, &shape, DataType::Float32.bytes())?;
    let first = Finish { alpha: finish.alpha, ..Finish::plain(DataType::Float32) };
    plan.multiply(&Matrices { a, b, bias, out: sums.clone() }, factor, first, wishes)?;
    plan.map(&add_scaled(given.real("beta", 1.0), finish), &[&sums, &c], &out)
}

fn leading(matrices: &Tensor) -> &[usize] {
    &matrices.shape[..matrices.shape.len() - 2]
}

/// `activation(sums + beta * c)`.
fn add_scaled(beta: f32, finish: Finish) -> Kernel {
    let add = move |sums: [Vector<f32>; 2], c: Vector<bf16>| {
        let scaled = c.halves().map(|it| real::scaled(Real::splat(beta), it));
        [0, 1].map(|half| finish.activation.of(Real::from_bits(sums[half]) + scaled[half]))
    };
    match finish.output {
        DataType::Bf16 => Kernel::map("add", move |sums: [Vector<f32>; 2], c: Vector<bf16>| {
            Vector::join(add(sums, c).map(Real::to_bf16))
        }),
        _ => Kernel::map("add", move |sums: [Vector<f32>; 2], c: Vector<bf16>| {
            add(sums, c).map(Real::to_bits)
        }),
    }
}
