//! Bad text and bad bytes are refused with a message that names the cause.

use bennu_isa::{Bundle, DecodeError, Slot};

#[track_caller]
fn check(text: &str, message: &str) {
    assert_eq!(text.parse::<Bundle>().unwrap_err().to_string(), message);
}

#[test]
fn text() {
    check(" ; ", "expected an instruction");
    check("frob r0", "unknown instruction `frob`");
    check("abs r0", "expected `abs {dst}, {a}`");
    check("abs r0, p1", "`abs` cannot take `p1` here; expected r0..r31");
    check(
        "add r0, r1, #64",
        "`add` cannot take `#64` here; expected r0..r31, or a constant from #-64 to #63",
    );
    check("add r0, r1, #1x", "`1x` is not a number");
    check("vlda.128 wl0, [sp]", "`vlda.128` cannot take `sp` here; expected p0..p7");
    check(
        "vaddmac cm0, cm1, cm2, x0, x1, r0",
        "operands 1 and 2 of `vaddmac` must be the same register",
    );
    check("abs r0, r1; done", "`abs` and `done` both need the alu slot");
    check("j #0; mov r0, r1", "`j` and `mov` both need the mv slot");
    check(
        "nop; done",
        "`nop` cannot share this bundle; leave it out, or name a slot as in `nopa` or `nopv`",
    );
}

#[test]
fn constants_keep_to_their_field() {
    assert_eq!("movxm r0, #0xFFFFFFFF".parse::<Bundle>(), "movxm r0, #-1".parse());
    for text in [
        "movxm r0, #0x100000000",
        "mov r0, #0xffffffff",
        "lda r0, [p0, #2]",
        "vst wl0, [sp, #0]",
        "j #-16",
    ] {
        assert!(text.parse::<Bundle>().is_err(), "{text}");
    }
}

#[test]
fn bytes() {
    assert_eq!(Bundle::decode(&[]), Err(DecodeError::Truncated { needed: 2, available: 0 }));
    assert_eq!(
        Bundle::decode(&[0x19, 0, 0]),
        Err(DecodeError::Truncated { needed: 4, available: 3 })
    );
    assert_eq!(
        Bundle::decode(&[0x19, 0, 0, 0x20]),
        Err(DecodeError::UnknownFormat { size: 4, word: 0x2000_0019 })
    );
    assert_eq!(
        Bundle::decode(&[0x01, 0x80]),
        Err(DecodeError::UnknownInstruction { slot: Slot::Nop, word: 1 })
    );
}
