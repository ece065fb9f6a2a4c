"""Buffers, waits and failures."""

import _thread
import gc
import pickle
import threading
import weakref

import numpy as np
import pytest

import bennu
from bennu import kernels, templates

SHAPE = (16, 256)


def inverter(shape=SHAPE):
    graph = templates.pipeline("invert", shape, lambda it, rows: it.call(kernels.invert, rows))
    return graph.build()


def loaded(application, device=None, **options):
    context = bennu.Context(device or bennu.Device(), application.xclbin, **options)
    return context, bennu.ControlCode(application.control_code)


def picture(shape=SHAPE):
    return np.random.default_rng(1).integers(0, 256, shape, np.uint8)


def test_the_device_uses_the_arrays_own_memory():
    context, code = loaded(inverter())
    source, frames = np.zeros(SHAPE, np.uint8), np.zeros((3, *SHAPE), np.uint8)
    assert context.submit(code, [source, frames[1]]).wait().cycles > 0
    assert [set(it.flat) for it in frames] == [{0}, {255}, {0}]
    source[:] = 55
    context.submit(code, [source, frames[1]]).wait()
    assert set(frames[1].flat) == {200}


def test_arrays_order_the_commands_of_two_contexts():
    device, shape = bennu.Device(), (512, 1024)
    (first, code), (second, _) = (loaded(inverter(shape), device) for _ in range(2))
    source, middle, result = picture(shape), np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    first.submit(code, [source, middle])
    second.submit(code, [middle, result]).wait()
    assert np.array_equal(result, source)


def test_a_command_keeps_its_arrays_and_its_context_alive():
    context, code = loaded(inverter())
    result = np.zeros(SHAPE, np.uint8)
    fence = context.submit(code, [picture(), result])
    del context
    gc.collect()
    fence.wait()
    assert np.array_equal(result, ~picture())


def test_an_array_is_let_go_when_its_command_has_ended():
    context, code = loaded(inverter())
    source = picture()
    watched, fence = weakref.ref(source), context.submit(code, [source, picture()])
    del source
    assert watched() is not None
    fence.wait()
    assert watched() is None


def test_any_input_will_do_but_an_output_must_be_plain():
    context, code = loaded(inverter())
    frozen = picture()
    frozen.flags.writeable = False
    for awkward in [frozen, np.asfortranarray(frozen), frozen.view("<u4").astype(">u4")]:
        result = np.zeros(SHAPE, np.uint8)
        context.submit(code, [awkward, result]).wait()
        assert np.array_equal(result, ~frozen)
        with pytest.raises(bennu.InputError, match="buffer 1 is written"):
            context.submit(code, [result, awkward])


@pytest.mark.parametrize(
    ("arrays", "phrase"),
    [
        ([picture(), np.zeros(8, np.uint8)], "it has 8 bytes and the control code needs 4096"),
        ([picture()], "buffer 1"),
        ([[1, 2], picture()], "buffer 0 is not a numpy array"),
        ([np.array([None] * 4096), picture()], "buffer 0 is not a numpy array"),
    ],
)
def test_wrong_buffers_are_refused(arrays, phrase):
    context, code = loaded(inverter())
    with pytest.raises(ValueError, match=phrase):
        context.submit(code, arrays)


def test_a_wait_lets_other_threads_run_and_answers_ctrl_c():
    shape = (1024, 4096)
    context, code = loaded(inverter(shape))
    arrays = [picture(shape), np.zeros(shape, np.uint8)]
    # Minutes of work, which is abandoned. The other thread runs only if the wait lets it.
    last = [context.submit(code, arrays) for _ in range(20_000)][-1]
    thread = threading.Timer(0.2, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        thread.start()
        last.wait()
    with pytest.raises(TimeoutError, match="still running"):
        last.wait(0.01)


def test_a_deadlock_carries_its_diagnosis_and_the_context_goes_on():
    context, code = loaded(inverter())
    # This gives the core half of the bytes that it waits for.
    short = bennu.ControlCode(inverter((1, 128)).control_code)
    with pytest.raises(bennu.Deadlock, match="wait") as caught:
        context.submit(short, [picture(), picture()]).wait()
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.is_stuck and error.tiles and error.diagnosis == str(caught.value)
    result = np.zeros(SHAPE, np.uint8)
    assert context.submit(code, [picture(), result]).wait().load_cycles > 0
    assert np.array_equal(result, ~picture())


def test_a_fault_names_its_tile():
    wild = """
        .section .text.wild
        .globl wild
    wild: movxm p0, #0x8000  // past the end of program memory
        j p0
        .rept 5
        nop
        .endr
    """
    ports = [kernels.Input(np.uint8), kernels.Output(np.uint8)]
    kernel = kernels.Kernel.external(kernels.assemble(wild), "wild", ports)
    graph = templates.pipeline("wild", SHAPE, lambda it, rows: it.call(kernel, rows, tile=(0, 3)))
    with pytest.raises(bennu.Fault) as caught:
        bennu.AppRunner(graph.build())(picture())
    assert caught.value.tiles == [(0, 3)]


def test_a_budget_ends_a_command():
    context, code = loaded(inverter((512, 1024)), cycle_budget=10_000)
    with pytest.raises(bennu.Timeout) as caught:
        context.submit(code, [picture((512, 1024)) for _ in range(2)]).wait()
    assert not caught.value.is_stuck


def test_a_seventh_context_is_refused():
    device, application = bennu.Device(), inverter()
    held = [loaded(application, device) for _ in range(6)]
    with pytest.raises(bennu.BennuError, match="invert"):
        loaded(application, device)
    held.pop()
    loaded(application, device)
