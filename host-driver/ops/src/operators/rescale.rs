//! Quantisation, dequantisation and requantisation by any factor.

use bennu_toolchain::kernel::{
    self, Accumulator, Input, Kernel, Lane, Output, Pointer, Rounding, Saturation, Scale, Vector,
    bf16,
};

use crate::contract::{Declared, Role};
use crate::kernels::real::{self, Real};
use crate::plan::Plan;
use crate::settings::{Given, invalid};
use crate::{DataType, Kind, Metacommand, Result, Stage, Tensor};

pub(super) const METACOMMAND: Metacommand = Metacommand {
    name: "rescale",
    summary: "out = (x - x_zero) * scale + out_zero, from int32, int8 or bf16 to int8 or bf16",
    parameters: &[
        Declared::required("x", Role::Input, "any shape"),
        Declared::required("scale", Role::Input, "of float32 or bf16; broadcast as in numpy"),
        Declared::required("out", Role::Output, "the shape of x and scale together"),
        Declared::setting("x_zero", Kind::Real, "from -128 to 127; only int8"),
        Declared::setting("out_zero", Kind::Real, "from -128 to 127; only int8"),
        Declared::setting(
            "out_type",
            Kind::Choice(&["int8", "bf16"]),
            "int8 by default, which rounds halves to even and saturates",
        ),
    ],
    plan,
};

/// The elements of an iteration.
const STEP: usize = 32;

fn plan(given: &Given, plan: &mut Plan) -> Result<()> {
    use DataType::{Bf16, Float32, Int8, Int32};
    let from = given.typed("x", &[Int32, Int8, Bf16], 0)?.data_type;
    let is_short = given.typed("scale", &[Float32, Bf16], 0)?.data_type == Bf16;
    let to = given.choice("out_type").and_then(DataType::named).unwrap_or(Int8);
    let zero = |name, data_type| match given.real(name, 0.0) {
        0.0 => Ok(0),
        other if data_type != Int8 => Err(invalid(name, other, format!("0 for {data_type}"))),
        zero if f32::from(zero as i8) == zero => Ok(zero as i32),
        other => Err(invalid(name, other, "a whole number from -128 to 127")),
    };
    let (x_zero, out_zero) = (zero("x_zero", from)?, zero("out_zero", to)?);
    let shape = given.broadcast(["x", "scale"])?;

    let out_zero = (to == Int8).then_some(out_zero);
    let kernel = match from {
        Int32 => rescale(out_zero, |x: Pointer<i32>| [(); 2].map(|()| real::from_ints(x.next()))),
        Int8 => rescale(out_zero, move |x: Pointer<i8>| {
            let halves = x.next_half().widen::<i32>(0).halves();
            halves.map(|it| real::from_ints(it.to_bits() - Vector::splat(x_zero)))
        }),
        _ => rescale(out_zero, |x: Pointer<bf16>| [(); 2].map(|()| x.next_half().to_f32())),
    };
    let [x, scale] = ["x", "scale"].map(|name| plan.input(given, name, Stage::Execution));
    let scale = if is_short { plan.widened(&scale)? } else { scale };
    let out = plan.output("out", Tensor::new(to, &shape))?;
    plan.map_broadcast(&kernel, &[&x, &scale], &out)
}

/// The output is int8 if it has a zero, and else bfloat16.
fn rescale<T: Lane>(
    out_zero: Option<i32>,
    read: impl Fn(Pointer<T>) -> [Real; 2] + Send + Sync + 'static,
) -> Kernel {
    let each = move |x: Input<T>, scale: Input<f32>, write: &dyn Fn([Real; 2])| {
        let (from, by) = (x.pointer(), scale.pointer());
        kernel::repeat(x.length() / STEP, |_| {
            write(read(from).map(|it| real::fine_product(it, Real::from_bits(by.next()))));
        });
    };
    match out_zero {
        Some(zero) => {
            Kernel::new("rescale", move |x: Input<T>, by: Input<f32>, out: Output<i8>| {
                let to = out.pointer();
                each(x, by, &|pair| {
                    let halves = pair
                        .map(|it| Accumulator::from_bits(real::rounded(it) + Vector::splat(zero)));
                    let saturating = Scale::new(0, Rounding::HalfEven, Saturation::Clamp);
                    to.put(Accumulator::<i32>::join(halves).narrow(saturating));
                });
            })
        }
        None => Kernel::new("rescale", move |x: Input<T>, by: Input<f32>, out: Output<bf16>| {
            let to = out.pointer();
            each(x, by, &|pair| pair.iter().for_each(|it| to.put(it.to_bf16())));
        }),
    }
}
