//! The program of a GEMM core, whose inner loop issues a multiply-accumulate in every bundle.
//!
//! A tile of the result is four blocks high and two wide, and stays in eight accumulators while the
//! loop steps through the shared dimension. One step loads four blocks of A into `x0` to `x3` and two
//! of B into `x4` and `x5`, and multiplies each pair. Steps start eight cycles apart but last
//! seventeen, so each load lands in its register just after the step before has finished with it.

use std::ops::Range;

use super::fifo::constant;
use super::gemm::{BLOCK_DEPTH, Element};

/// Cycles from the start of one step to the next.
const INTERVAL: u32 = 8;

/// The cycle of a step's first multiplication.
const FIRST_PRODUCT: u32 = 9;

/// The blocks of A and B in each multiplication. This order gives every load a cycle of its own.
const PRODUCTS: [(u32, u32); 8] = [(0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (3, 0), (2, 1), (3, 1)];

/// Steps that begin before the loop. The first sets the accumulators, so it must end before it too.
const PROLOGUE_STEPS: u32 = 3;

/// The source of the program, given constants for the queues `A`, `B` and `C` and for `SLICES`,
/// `TILES` and `STRIP_BYTES`.
pub(super) fn source(element: Element) -> String {
    let steps = element.depth() / BLOCK_DEPTH;
    let schedule = |cycles: Range<u32>| {
        cycles.map(|cycle| bundle(element, steps, cycle) + "\n").collect::<String>()
    };
    let (start, end) = (PROLOGUE_STEPS * INTERVAL, steps * INTERVAL);
    let prologue = schedule(0..start);
    let body = schedule(start..start + INTERVAL - 1);
    let last = schedule(start + INTERVAL - 1..start + INTERVAL);
    let epilogue = schedule(end..end + FIRST_PRODUCT);
    let stores = stores(element);
    let mode = match element {
        Element::I8 => constant("MODE", 0x308),  // signed, 4x8 by 8x8
        Element::Bf16 => constant("MODE", 0x1c), // 4x8 by 8x4
    };
    let passes = constant("PASSES", steps - PROLOGUE_STEPS);
    format!(
        "{mode}{passes}
        movxm ls, #step
        movxm le, #step_end
        movxm r2, #MODE
        movxm m0, #STRIP_BYTES
        movxm r10, #A_0
        movxm r11, #A_1
        movxm r12, #C_0
        movxm r13, #C_1
        movx r0, #-1; mov r1, #1
        .align 16
command: acq #B_FULL, r0; mov r4, #SLICES
        nop
        nop
        nop
        .align 16
slice:  acq #A_FULL, r0; mov r5, #TILES
        movxm p1, #B_0
        movxm p3, #B_0 + STRIP_BYTES
        add r4, r4, #-1; mov p2, r12
        acq #C_FREE, r0
        .align 16
tile:   mov lc, #PASSES
        add r5, r5, #-1; mov p0, r10
        {prologue}
        .align 16
step:   {body}
        .align 16
step_end: {last}
        .align 16
        {epilogue}
        {stores}
        nop
        nop
        add r10, r11, #0; mov r11, r10
        add r12, r13, #0; mov r13, r12
        rel #C_FULL, r1
        nop
        jnz r4, #slice
        nop
        rel #A_FREE, r1
        nop
        nop
        nop
        rel #B_FREE, r1
        j #command
        nop
        nop
        nop
        nop
        nop"
    )
}

/// What issues in `cycle` of a run of `steps` overlapping steps.
fn bundle(element: Element, steps: u32, cycle: u32) -> String {
    // The step that is in its cycles `first..first + INTERVAL`, and how far into them it is.
    let stage = |first: u32| {
        let elapsed = cycle.checked_sub(first).filter(|elapsed| elapsed / INTERVAL < steps)?;
        Some((elapsed / INTERVAL, elapsed % INTERVAL))
    };
    let half = |phase: u32| if phase.is_multiple_of(2) { "wl" } else { "wh" };
    // A block of 8-bit A fills only the low half of its register.
    let load_a = stage(0)
        .filter(|(_, phase)| element == Element::Bf16 || phase.is_multiple_of(2))
        .map(|(_, phase)| format!("vlda {}{}, [p0], #32", half(phase), phase / 2));
    let load_b = stage(1).filter(|&(_, phase)| phase < 4).map(|(_, phase)| {
        format!("vldb {}{}, [p{}], #32", half(phase), 4 + phase / 2, 1 + phase / 2 * 2)
    });
    let multiply = stage(FIRST_PRODUCT).map(|(step, phase)| {
        let (a, b) = PRODUCTS[phase as usize];
        let (suffix, sum) = match element {
            Element::I8 => ("", format!("cm{}", 4 * b + a)),
            Element::Bf16 => (".f", format!("bml{}", 4 * b + a)),
        };
        match step {
            0 => format!("vmul{suffix} {sum}, x{a}, x{}, r2", 4 + b),
            _ => format!("vmac{suffix} {sum}, {sum}, x{a}, x{}, r2", 4 + b),
        }
    });
    let instructions: Vec<_> = [load_a, load_b, multiply].into_iter().flatten().collect();
    if instructions.is_empty() { "nop".into() } else { instructions.join("; ") }
}

/// Stores the tile, and meanwhile moves on to the next two strips of B and jumps back for them.
fn stores(element: Element) -> String {
    let quarters = match element {
        Element::I8 => &["amll", "amlh", "amhl", "amhh"][..],
        Element::Bf16 => &["amll", "amlh"],
    };
    let store = |sum| quarters.iter().map(move |quarter| format!("vst {quarter}{sum}, [p2], #32"));
    let mut bundles: Vec<_> = (0..PRODUCTS.len()).flat_map(store).collect();
    // Counted from the end: the jump has five delay slots.
    for (before_end, extra) in [(8, "mov p1, p3"), (7, "paddb [p3], m0"), (6, "jnz r5, #tile")] {
        let at = bundles.len() - before_end;
        bundles[at] += &format!("; {extra}");
    }
    bundles.join("\n")
}
