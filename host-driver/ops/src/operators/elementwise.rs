//! Functions of one tensor or of two, element by element.

use bennu_toolchain::kernel::{self, Input, Kernel, Output, Vector, bf16};

use super::gemm::ACTIVATION;
use crate::contract::{Declared, Role};
use crate::kernels::finish::Activation;
use crate::kernels::real::{self, LANES, Real};
use crate::plan::Plan;
use crate::settings::{Given, invalid};
use crate::{DataType, Error, Kind, Metacommand, Result, Stage, Tensor};

pub(super) const METACOMMAND: Metacommand = Metacommand {
    name: "elementwise",
    summary: "out = activation(function(a, b)) in bf16, or a sum or difference in int32",
    parameters: &[
        Declared::required("a", Role::Input, "any shape"),
        Declared::optional("b", Role::Input, "for the first six functions; broadcast as in numpy"),
        Declared::required("out", Role::Output, "the shape of a and b together"),
        Declared::required(
            "function",
            Role::Setting(Kind::Choice(&[
                "add", "subtract", "multiply", "divide", "max", "min", "negate", "abs", "sqrt",
                "exp", "relu", "gelu", "sigmoid", "tanh", "erf",
            ])),
            "what is made of each element",
        ),
        Declared::setting("value", Kind::Real, "a number in place of b; only bf16"),
        ACTIVATION,
    ],
    plan,
};

#[derive(Clone, Copy)]
enum Function {
    Unary(fn(Real) -> Real),
    Binary(fn(Real, Real) -> Real),
}

impl Function {
    fn named(name: &str) -> Self {
        use Function::{Binary, Unary};
        match name {
            "add" => Binary(|a, b| a + b),
            "subtract" => Binary(|a, b| a - b),
            "multiply" => Binary(real::product),
            "divide" => Binary(real::quotient),
            "max" => Binary(|a, b| a.to_bf16().max(b.to_bf16()).to_f32()),
            "min" => Binary(|a, b| a.to_bf16().min(b.to_bf16()).to_f32()),
            "negate" => Unary(|a| -a),
            "abs" => Unary(real::abs),
            "sqrt" => Unary(real::root),
            "exp" => Unary(real::exp),
            "relu" => Unary(real::relu),
            "gelu" => Unary(real::gelu),
            "sigmoid" => Unary(|a| real::sigmoid(a, 1.0)),
            "tanh" => Unary(real::fine_tanh),
            "erf" => Unary(real::erf),
            _ => unreachable!("the contract lists the functions"),
        }
    }
}

fn plan(given: &Given, plan: &mut Plan) -> Result<()> {
    let a = given.typed("a", &[DataType::Bf16, DataType::Int32], 0)?;
    let name = given.choice("function").expect("the contract requires it");
    let (function, activation) = (Function::named(name), Activation::chosen(given));
    let kernel = match (a.data_type, function, given.has("b"), given.has("value")) {
        (_, Function::Unary(_), true, _) | (_, Function::Unary(_), _, true) => {
            return Err(invalid("function", name, "one of two values, if b or value is given"));
        }
        (_, Function::Binary(_), true, true) => return Err(Error::Repeated("b, as value".into())),
        (_, Function::Binary(_), false, false) => {
            return Err(Error::Missing { metacommand: "this function", name: "b or value" });
        }
        (DataType::Bf16, Function::Unary(of), ..) => unary(name, move |a| activation.of(of(a))),
        (DataType::Bf16, Function::Binary(of), _, true) => {
            let value = given.real("value", 0.0);
            unary(name, move |a| activation.of(of(a, Real::splat(value))))
        }
        (DataType::Bf16, Function::Binary(of), ..) => {
            binary(name, move |a, b| activation.of(of(a, b)))
        }
        (_, _, has_b, _) => match (name, has_b, activation) {
            ("add", true, Activation::None) => {
                Kernel::map(name, |a: Vector<i32>, b: Vector<i32>| a + b)
            }
            ("subtract", true, Activation::None) => {
                Kernel::map(name, |a: Vector<i32>, b: Vector<i32>| a - b)
            }
            _ => return Err(Error::Unsupported("int32, but for a plain a + b or a - b".into())),
        },
    };
    let shape = match given.optional_tensor("b") {
        Some(b) => {
            given.agree(["a", "b"], a.data_type == b.data_type, "they must have one type")?;
            given.broadcast(["a", "b"])?
        }
        None => a.shape.clone(),
    };
    let inputs = ["a", "b"].map(|name| plan.optional(given, name, Stage::Execution));
    let out = plan.output("out", Tensor::new(a.data_type, &shape))?;
    plan.map_broadcast(&kernel, &Vec::from_iter(inputs.iter().flatten()), &out)
}

fn unary(name: &str, of: impl Fn(Real) -> Real + Send + Sync + 'static) -> Kernel {
    Kernel::new(name, move |a: Input<bf16>, out: Output<bf16>| {
        let (from, to) = (a.pointer(), out.pointer());
        kernel::repeat(a.length() / LANES, |_| to.put(of(from.next_half().to_f32()).to_bf16()));
    })
}

fn binary(name: &str, of: impl Fn(Real, Real) -> Real + Send + Sync + 'static) -> Kernel {
    Kernel::new(name, move |a: Input<bf16>, b: Input<bf16>, out: Output<bf16>| {
        let (from, to) = ([a.pointer(), b.pointer()], out.pointer());
        kernel::repeat(a.length() / LANES, |_| {
            let [a, b] = from.map(|it| it.next_half().to_f32());
            to.put(of(a, b).to_bf16());
        });
    })
}
