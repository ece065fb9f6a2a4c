//! Quantised products and convolutions, in ONNX's three spellings, and conversions.

mod sums;

use self::sums::{Factor, Product};
use super::elementwise::in_memory_order;
use super::window::check_axes;
use super::{Claim, Scan, Step, require};
use crate::error::{Error, Result};
use crate::graph::Node;
use crate::machine::{Call, Machine};
use crate::tensor::{Element, Tensor};

const WHAT: &str = "an int8 product";

/// The names of a scale and of a zero point, which may be left out, for bytes of one type.
struct Quantisation {
    scale: String,
    zero: Option<String>,
    element: Element,
}

impl Quantisation {
    /// That of the value `bytes`, from these inputs of `node`.
    fn new(
        scan: &Scan,
        bytes: &str,
        node: &Node,
        [scale, zero]: [usize; 2],
    ) -> Result<Self, String> {
        let element = scan.element(bytes).filter(|it| it.is_byte()).ok_or("it is not of 8 bits")?;
        require(node.integer("block_size", 0) == 0, "it is quantised in blocks")?;
        scan.known_types(node)?;
        let scale = node.input(scale).unwrap_or_default().into();
        Ok(Self { scale, zero: node.input(zero).map(Into::into), element })
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.zero.iter().chain([&self.scale]).filter(|it| !it.is_empty())
    }

    fn is_uniform(&self, scan: &Scan) -> bool {
        self.names().all(|it| scan.graph.is_single(it))
    }

    fn uniform(self, scan: &Scan) -> Result<Self, String> {
        require(
            self.is_uniform(scan),
            "its activations are not known to have one scale and zero point",
        )?;
        Ok(self)
    }

    fn zero(&self, machine: &Machine) -> Result<Tensor> {
        let usual = || Ok(Tensor::filled(Element::I8, &[], self.element.zero()));
        self.zero.as_ref().map_or_else(usual, |it| machine.get(it))
    }
}

/// A product with all that comes before and after it.
struct Layer {
    product: Product,
    factors: [(String, Quantisation); 2],
    bias: Option<Bias>,
    end: End,
}

/// The name of a bias, by its units.
enum Bias {
    OfSums(String),
    Real(String),
    /// With the name of the scale that makes it real.
    Quantised(String, String),
}

enum End {
    Sums,
    /// The sums times the value of this name.
    Scaled(String),
    Real,
    Quantised(Quantisation),
}

/// `MatMulInteger`, `ConvInteger`, `QLinearMatMul` and `QLinearConv`.
pub(super) fn operator<'a>(scan: &Scan<'a>, node: &'a Node) -> Claim {
    const NO_SCALE: usize = usize::MAX;
    let is_linear = node.op.starts_with("QLinear");
    let places =
        if is_linear { [[0, 1, 2], [3, 4, 5]] } else { [[0, NO_SCALE, 2], [1, NO_SCALE, 3]] };
    let [a, b] = places.map(|[data, scale, zero]| {
        let name = &node.inputs[data];
        Quantisation::new(scan, name, node, [scale, zero]).map(|it| (name.clone(), it))
    });
    let ((a, of_a), b) = (a?, b?);
    let by_column = b.1.names().all(|it| matches!(scan.graph.rank(it), Some(0 | 1)));
    require(by_column, "its weights have more than a zero point for each column")?;
    if node.op.contains("Conv") {
        check_axes(scan, node, &b.0)?;
    }
    let mut nodes = vec![node];
    let end = if is_linear {
        End::Quantised(Quantisation::new(scan, node.output(), node, [6, 7])?.uniform(scan)?)
    } else if let Some(cast) = scan.follower(node, &["Cast"])
        && scan.element(cast.output()).is_some_and(Element::is_float)
        && let Some(multiply) = scan.follower(cast, &["Mul"])
    {
        nodes.extend([cast, multiply]);
        End::Scaled(multiply.other_input(cast.output()).into())
    } else {
        End::Sums
    };
    let (factors, bias) =
        ([(a, of_a.uniform(scan)?), b], node.input(8).map(|it| Bias::OfSums(it.into())));
    let layer = Layer { product: Product::new(node), factors, bias, end };
    Ok(Step::new(WHAT, &nodes, move |machine| layer.run(machine)))
}

/// A float product whose factors are both dequantised, with its quantisation if one follows.
pub(super) fn group<'a>(scan: &Scan<'a>, node: &'a Node) -> Option<Step> {
    let graph = scan.graph;
    let column_axis = match &*node.op {
        "Conv" => check_axes(scan, node, &node.inputs[1]).ok().map(|()| 0)?,
        "MatMul" => -1,
        "Gemm" if ["alpha", "beta"].iter().all(|it| node.real(it).unwrap_or(1.0) == 1.0) => {
            if node.flag("transB") { 0 } else { -1 }
        }
        _ => return None,
    };
    scan.plain_floats(node).ok().filter(|()| scan.can_fuse(node))?;
    let source = |name: &str| {
        let it =
            graph.producer(name).filter(|it| it.op == "DequantizeLinear" && scan.can_fuse(it))?;
        scan.follower(it, &[&node.op]).map(|_| it)
    };
    let mut nodes = vec![node, source(&node.inputs[0])?, source(&node.inputs[1])?];
    let [a, b] = [nodes[1], nodes[2]].map(|it| {
        Some((it.inputs[0].clone(), Quantisation::new(scan, &it.inputs[0], it, [1, 2]).ok()?))
    });
    let (a, b) = (a?, b?);
    let by_column = || {
        let rank = graph.rank(&b.0).filter(|&it| it > 1)? as i64;
        Some((nodes[2].integer("axis", 1) - column_axis) % rank == 0)
    };
    (a.1.is_uniform(scan) && (b.1.is_uniform(scan) || by_column()?)).then_some(())?;

    let mut bias = None;
    if let Some(name) = node.input(2) {
        (graph.rank(name)? <= 1).then_some(())?;
        let is_centred = |it: &&Node| {
            let zero = it.input(2).map(|it| graph.value(it).constant.as_ref());
            let is_signed = matches!(scan.element(&it.inputs[0]), Some(Element::I32 | Element::I8));
            is_signed
                && zero
                    .is_none_or(|raw| raw.is_some_and(|it| it.bytes.iter().all(|&byte| byte == 0)))
        };
        bias = Some(match source(name).filter(is_centred) {
            Some(it) => {
                nodes.push(it);
                Bias::Quantised(it.inputs[0].clone(), it.inputs[1].clone())
            }
            None => Bias::Real(name.into()),
        });
    }
    let next = scan.follower(node, &["QuantizeLinear"]).filter(|it| it.inputs[0] == node.output());
    let end = next.and_then(|next| {
        let of_output =
            Quantisation::new(scan, next.output(), next, [1, 2]).ok()?.uniform(scan).ok()?;
        nodes.push(next);
        Some(End::Quantised(of_output))
    });
    let layer =
        Layer { product: Product::new(node), factors: [a, b], bias, end: end.unwrap_or(End::Real) };
    Some(Step::new(WHAT, &nodes, move |machine| layer.run(machine)))
}

/// A quantisation or a dequantisation on its own.
pub(super) fn conversion(scan: &Scan, node: &Node) -> Claim {
    scan.follows_array(node)?;
    let quantises = node.op == "QuantizeLinear";
    let bytes = if quantises { node.output() } else { &node.inputs[0] };
    let (x, of_bytes) =
        (node.inputs[0].clone(), Quantisation::new(scan, bytes, node, [1, 2])?.uniform(scan)?);
    Ok(Step::new("a rescaling", &[node], move |machine| {
        let (scale, zero) =
            (machine.get(&of_bytes.scale)?.scalar()?, of_bytes.zero(machine)?.scalar()?);
        let scale =
            Tensor::filled(Element::Scale, &[], if quantises { scale.recip() } else { scale });
        let (x_zero, out_zero) = if quantises { (0.0, Some(zero)) } else { (zero, None) };
        rescale(machine, &machine.get(&x)?, x_zero, &scale, out_zero)
    }))
}

/// The result is of bytes if it has a zero point, and else of floats.
fn rescale(
    machine: &mut Machine,
    x: &Tensor,
    x_zero: f64,
    scale: &Tensor,
    out_zero: Option<f64>,
) -> Result<Tensor> {
    let element = if out_zero.is_some() { Element::I8 } else { Element::Bf16 };
    let call =
        Call::new("rescale").with("x_zero", x_zero).with("out_zero", out_zero.unwrap_or(0.0));
    in_memory_order(
        machine,
        call.with("out_type", element.on_array()),
        &[("x", x), ("scale", scale)],
        element,
    )
}

impl Layer {
    fn run(&self, machine: &mut Machine) -> Result<Tensor> {
        let [a, b] = self.factors.each_ref().map(|(name, quantisation)| {
            Ok::<_, Error>(Factor { bytes: machine.get(name)?, zero: quantisation.zero(machine)? })
        });
        let factors = [a?, b?];
        // What a sum of one is worth, divided by `by`; for each column.
        let worth = |machine: &Machine, by: f64| {
            let of_a = machine.get(&self.factors[0].1.scale)?.scalar()? as f32;
            let of_b = machine.get(&self.factors[1].1.scale)?;
            let values = of_b.values()?.into_iter().map(|it| (of_a * it as f32 / by as f32).into());
            Ok::<_, Error>(Tensor::of(Element::Scale, &of_b.shape, values))
        };
        let in_sums = |name: &str, scale: Tensor| {
            let units = scale.zip(&worth(machine, 1.0)?, Element::F32, |own, sums| own / sums)?;
            machine.get(name)?.zip(&units, Element::I32, |it, units| (it * units).round())
        };
        let bias = match &self.bias {
            None => None,
            Some(Bias::OfSums(name)) => Some(machine.get(name)?),
            Some(Bias::Real(name)) => Some(in_sums(name, Tensor::number(1.0))?),
            Some(Bias::Quantised(name, scale)) => Some(in_sums(name, machine.get(scale)?)?),
        };
        let sums = self.product.sums(machine, &factors, bias)?;
        let (scale, zero) = match &self.end {
            End::Sums => return Ok(sums),
            End::Scaled(name) => {
                let scale = machine.get(name)?;
                return rescale(
                    machine,
                    &sums,
                    0.0,
                    &Tensor::of(Element::Scale, &scale.shape, scale.values()?),
                    None,
                );
            }
            End::Real => (1.0, None),
            End::Quantised(it) => {
                (machine.get(&it.scale)?.scalar()?, Some(it.zero(machine)?.scalar()?))
            }
        };
        let scale = self.product.by_column(&worth(machine, scale)?, &sums);
        rescale(machine, &sums, 0.0, &scale, zero)
    }
}
