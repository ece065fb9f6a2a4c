//! Control-code files as people save them.

use bennu_xclbin::{ControlFile, ControlFileError, Encoding};

const WORDS: [u32; 3] = [0x11, 0x0B59_0100, 0xABCD_EF01];

#[test]
fn every_spelling_gives_the_same_words() {
    let utf16 = "\u{FEFF}00000011\r\n0B590100\r\nABCDEF01\r\n".encode_utf16();
    let utf16: Vec<u8> = utf16.flat_map(u16::to_le_bytes).collect();
    for text in [
        &b"00000011\n0B590100\nABCDEF01\n"[..],
        b"00000011\r0b590100\rabcdef01",
        b"\xEF\xBB\xBF0x11\r\n\r\n0XB590100\r\n  0xAbCdEf01\t\r\n",
        b"# caf\xE9\n00000011 # header\n\n0B590100 ABCDEF01#end",
        &utf16,
    ] {
        let file = ControlFile::parse(text).unwrap();
        assert_eq!((file.encoding, &file.words[..]), (Encoding::Text, &WORDS[..]));
    }
    let file = ControlFile::parse(&WORDS.map(u32::to_le_bytes).concat()).unwrap();
    assert_eq!((file.encoding, &file.words[..]), (Encoding::Binary, &WORDS[..]));
}

#[test]
fn each_defect_is_named() {
    use ControlFileError::*;
    let not_hexadecimal = |line, text: &str| NotHexadecimal { line, text: text.into() };
    for (file, error) in [
        (&b""[..], Empty),
        (b"\n# nothing\n", Empty),
        (b"xclbin2\0", IsXclbin),
        (b"\x11\0\0\0\x01", PartialWord { bytes: 5 }),
        (b"00000011\n0B59", PartialLine { line: 2, text: "0B59".into() }),
        (b"11\r\n\r\n12G4\r\n", not_hexadecimal(3, "12G4")),
        (b"123456789\n", not_hexadecimal(1, "123456789")),
        (b"+1\n", not_hexadecimal(1, "+1")),
        (b"0x\n", not_hexadecimal(1, "0x")),
    ] {
        assert_eq!(ControlFile::parse(file), Err(error));
    }
    assert!(matches!(ControlFile::parse(b"\x7FELF\x01\x01"), Err(Elf(_))));
}
