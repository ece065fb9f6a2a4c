//! Long short-term memory.

use super::{Claim, Scan, Step, require};
use crate::graph::Node;
use crate::machine::Call;
use crate::tensor::{Element, Tensor};

const MAX_UNITS: i64 = 1024;
const USUAL_ACTIVATIONS: [&str; 3] = ["Sigmoid", "Tanh", "Tanh"];

pub(super) fn operator(scan: &Scan, node: &Node) -> Claim {
    require(
        scan.element(&node.inputs[0]).is_some_and(Element::is_float),
        "its elements are float64",
    )?;
    require(node.input(4).is_none(), "its sequences have lengths of their own")?;
    require(node.input(7).is_none(), "it has peepholes")?;
    let mut activations = node.texts("activations").iter().zip(USUAL_ACTIVATIONS.iter().cycle());
    let is_usual = activations.all(|(own, usual)| own.eq_ignore_ascii_case(usual));
    require(
        is_usual && node.real("clip").is_none() && !node.flag("input_forget"),
        "its gates are not the usual ones",
    )?;
    let fits = (1..=MAX_UNITS).contains(&node.integer("hidden_size", 0));
    require(fits, &format!("it is not known to have at most {MAX_UNITS} units"))?;
    let (own, is_batch_first) = (node.clone(), node.flag("layout"));
    let direction = match node.text("direction") {
        "bidirectional" => "both",
        "reverse" => "reverse",
        _ => "forward",
    };
    Ok(Step::with_outputs("an LSTM", &[node], move |machine| {
        let turned = |it: Tensor| match it.rank() {
            3 if is_batch_first => it.permute(&[1, 0, 2]),
            4 if is_batch_first => it.permute(&[2, 0, 1, 3]),
            _ => it,
        };
        let (x, w, r) =
            (turned(machine.input(&own, 0)?), machine.input(&own, 1)?, machine.input(&own, 2)?);
        let call = Call::new("lstm")
            .with("direction", direction)
            .input("x", &x)
            .input("w", &w)
            .input("r", &r);
        let mut call = call.input("bias", &machine.optional(&own, 3)?);
        for (at, name) in [(5, "initial_h"), (6, "initial_c")] {
            call = call.input(name, &machine.optional(&own, at)?.map(turned));
        }
        let outputs = machine.run_all(call)?;
        machine.tally.macs += (x.shape[0] * x.shape[1] * (w.elements() + r.elements())) as u64;
        Ok(outputs.into_iter().map(turned).collect())
    }))
}
