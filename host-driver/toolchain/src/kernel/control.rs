//! Loops and branches that run on the core.

use bennu_isa::Effect;

use super::compiler::op::{Arg, Number};
use super::compiler::program::{Count, Item, Label, Loop};
use super::trace::{self, Tracer, emit};
use super::{Int, Value, Var};

/// Runs `body` `count` times, with the indices from 0; not at all if `count` is below 1.
///
/// If the body has no loop, branch, call or lock, this is a hardware loop and is pipelined.
#[track_caller]
pub fn repeat(count: impl Into<Int>, body: impl FnOnce(Int)) {
    counted(count.into(), false, body);
}

/// As [`repeat`], with the promise that no iteration reads or writes memory that another writes.
/// That lets a loop be pipelined although it works in place.
#[track_caller]
pub fn repeat_independent(count: impl Into<Int>, body: impl FnOnce(Int)) {
    counted(count.into(), true, body);
}

/// Runs `body` for as long as `condition` gives other than zero.
#[track_caller]
pub fn repeat_while(condition: impl FnOnce() -> Int, body: impl FnOnce()) {
    let (top, after) = (open_loop(), label());
    jump("jz", Some(condition()), after);
    body();
    jump("j", None, top);
    close_loop(top);
    trace::with(|it| it.start_block(after));
}

/// Runs `body` again and again.
#[track_caller]
pub fn forever(body: impl FnOnce()) {
    let top = open_loop();
    body();
    jump("j", None, top);
    close_loop(top);
}

/// Runs `body` if `condition` is not zero.
#[track_caller]
pub fn when(condition: impl Into<Int>, body: impl FnOnce()) {
    let condition = condition.into();
    if let Some(value) = condition.known() {
        return if value != 0 {
            scoped(body)
        };
    }
    let after = label();
    jump("jz", Some(condition), after);
    scoped(body);
    trace::with(|it| it.start_block(after));
}

/// Runs `chosen` if `condition` is not zero, and else `otherwise`.
#[track_caller]
pub fn either(condition: impl Into<Int>, chosen: impl FnOnce(), otherwise: impl FnOnce()) {
    let condition = condition.into();
    match condition.known() {
        Some(0) => scoped(otherwise),
        Some(_) => scoped(chosen),
        None => {
            let after = label();
            when(condition, || {
                chosen();
                jump("j", None, after);
            });
            scoped(otherwise);
            trace::with(|it| it.start_block(after));
        }
    }
}

/// Finishes every access to memory before any later one begins. The compiler takes two buffers to
/// be apart, so this must come between uses of the same bytes as different buffers.
#[track_caller]
pub fn fence() {
    trace::with(Tracer::next_block);
}

#[track_caller]
fn counted(count: Int, independent: bool, body: impl FnOnce(Int)) {
    match count.known() {
        Some(..=0) => return,
        Some(1) => return scoped(|| body(0.into())),
        _ => {}
    }
    let index = Var::new(Int::from(0));
    // Only a loop of jumps needs these, and the compiler drops what is unused.
    let has_any = count.gt(0);
    let before = trace::with(|it| it.program.blocks.len() - 1);
    let top = open_loop();
    body(index.get());
    let next = index.get() + 1;
    index.set(next);

    let is_plain = |item: &Item| matches!(item, Item::Op(op) if op.effect() != Effect::Lock);
    if trace::with(|it| it.block().label == top && it.block().items.iter().all(is_plain)) {
        let count = match count.known() {
            Some(count) => Count::Constant(count as u32),
            None => Count::Register(count.held().checked()),
        };
        return trace::with(|it| {
            let items = it.program.blocks.pop().into_iter().flat_map(|block| block.items);
            let body = items.flat_map(|item| item.ops().to_vec()).collect();
            let (id, pipelined, site) = (it.program.loop_id(), it.pipelining, it.site());
            let hardware =
                Loop { id, body, count, pipelined, independent, is_remainder: false, site };
            it.block().items.push(Item::Loop(hardware));
            it.depth -= 1;
            it.scopes.pop();
        });
    }
    jump("jnz", Some(next.lt(count)), top);
    close_loop(top);
    if has_any.known().is_none() {
        let (after, inside) =
            trace::with(|it| (it.block().label, it.program.blocks.split_off(before + 1)));
        jump("jz", Some(has_any), after);
        trace::with(|it| it.program.blocks.extend(inside));
    }
}

#[track_caller]
pub(super) fn label() -> Label {
    trace::with(|it| it.program.label())
}

/// Ends the block with a jump, and starts the next.
#[track_caller]
pub(super) fn jump(name: &str, condition: Option<Int>, target: Label) {
    let tested = condition.map(Int::read);
    emit(name, &[tested.as_slice(), &[Arg::Number(Number::Label(target))]].concat());
    trace::with(|it| {
        (it.block().jumps_to, it.block().falls_through) = (Some(target), condition.is_some());
        it.next_block();
    });
}

#[track_caller]
fn scoped(body: impl FnOnce()) {
    trace::with(Tracer::open_scope);
    body();
    trace::with(|it| it.scopes.pop());
}

#[track_caller]
fn open_loop() -> Label {
    trace::with(|it| {
        it.depth += 1;
        it.open_scope();
        it.next_block()
    })
}

#[track_caller]
fn close_loop(top: Label) {
    trace::with(|it| {
        it.program.outer_loops.push((top, it.site()));
        it.depth -= 1;
        it.block().depth = it.depth;
        it.scopes.pop();
    });
}
