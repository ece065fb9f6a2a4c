//! `bennu op`, and `bennu examine --metacommands`.

use bennu_tests::fixtures::Fixture;

use super::Folder;

/// A file as numpy writes it.
fn npy(descr: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:<117}\n").as_bytes(), data].concat()
}

fn folder() -> Folder {
    let folder = Folder::new(&Fixture::copy(1));
    folder.write("A.npy", npy("|i1", false, "2, 3", &[1, 2, 3, 4, 5, 6]));
    folder.write("B.npy", npy("|i1", false, "3, 2", &[1, 0, 0, 1, 40, 246]));
    folder
}

/// The shape and the elements of a file.
fn load<T: npyz::Deserialize>(folder: &Folder, name: &str) -> (Vec<u64>, Vec<T>) {
    let bytes = folder.read(name);
    let file = npyz::NpyFile::new(&bytes[..]).unwrap();
    (file.shape().into(), file.into_vec().unwrap())
}

#[test]
fn int8_gives_int32_or_with_a_shift_int8() {
    let folder = folder();
    folder.succeeds("op gemm a=A.npy b=B.npy out=C.npy --check --stats stats.json");
    assert_eq!(load::<i32>(&folder, "C.npy"), (vec![2, 2], vec![121, -28, 244, -55]));
    let stats = folder.json("stats.json");
    assert!(
        stats["cycles"].as_u64() > Some(0) && stats["passes"][0]["bytes_read"].as_u64() > Some(0)
    );
    folder.succeeds("op GEMM A=A.npy b=B.npy Out=C.npy shift=1 --exact");
    assert_eq!(load::<i8>(&folder, "C.npy").1, [61, -14, 122, -27]);
    folder.succeeds("op gemm a=A.npy b=B.npy out=C.npy shift=0");
    assert_eq!(load::<i8>(&folder, "C.npy").1, [121, -28, 127, -55]);
}

#[test]
fn float32_stands_for_bf16_in_any_order_of_axes_or_bytes() {
    let folder = folder();
    let turned = [1.0, 4.0, 2.0, 5.0, 3.0, 257.0f32].map(f32::to_be_bytes).concat();
    folder.write("X.npy", npy(">f4", true, "2, 3", &turned));
    folder.succeeds("op copy x=X.npy out=Y.npy");
    assert_eq!(load::<f32>(&folder, "Y.npy"), (vec![2, 3], vec![1.0, 2.0, 3.0, 4.0, 5.0, 256.0]));
}

#[test]
fn saved_files_run_by_themselves() {
    let folder = folder();
    let words = Vec::from_iter((0..6).flat_map(i32::to_le_bytes));
    folder.write("X.npy", npy("<i4", false, "2, 3", &words));
    folder.write("x.bin", words);
    folder.succeeds("op copy x=X.npy permute=1,0 --save saved");
    assert_eq!(
        folder.read("saved/passes.txt"),
        b"execution_0_move: bytes 0..24 of x; bytes 0..24 of out\n"
    );
    folder.succeeds(
        "run saved/execution_0_move.xclbin saved/execution_0_move.bin in=x.bin out=y.bin",
    );
    assert_eq!(folder.read("y.bin"), [0, 3, 1, 4, 2, 5].map(i32::to_le_bytes).concat());
}

#[test]
fn bad_input_is_named_and_changes_nothing() {
    let folder = folder();
    folder.write("F.npy", npy("<f4", false, "3, 1", &[0; 12]));
    folder.write("D.npy", npy("<f8", false, "3, 1", &[0; 24]));
    folder.write("cut.npy", npy("<i2", false, "3, 2", &[0; 11]));
    folder.write("huge.npy", npy("|i1", false, "4294967296, 4294967296", &[]));
    for (pairs, phrases) in [
        ("a=A.npy b=A.npy", &["a is int8[2, 3] and b is int8[2, 3]"][..]),
        ("a=A.npy b=F.npy", &["int8[2, 3]", "float32[3, 1]"]),
        ("a=A.npy b=D.npy", &["D.npy", "<f8"]),
        ("a=A.npy b=cut.npy", &["cut.npy", "too short"]),
        ("a=A.npy b=huge.npy", &["huge.npy"]),
        ("a=A.npy b=in.bin", &["in.bin", "not a .npy file"]),
        ("a=A.npy", &["gemm needs b"]),
        ("a=A.npy b=B.npy shift", &["KEY=VALUE"]),
        ("a=A.npy b=B.npy --stats out.bin", &["two outputs"]),
    ] {
        folder.fails(&format!("op gemm out=out.bin {pairs}"), 2, phrases);
    }
    folder.fails("op gemm a=A.npy b=B.npy", 2, &["out=FILE"]);
    folder.fails("op gemm a=A.npy b=B.npy out=out.bin --cycle-budget 10", 3, &["within 10 cycles"]);
}

#[test]
fn examine_lists_the_metacommands_and_defines_them() {
    let folder = folder();
    assert_eq!(folder.succeeds("examine --metacommands").lines().count(), 10);
    let definitions = folder.succeeds("examine --metacommands --verbose");
    for phrase in [
        "struct mha_creation {",
        "bool causal;",
        "struct gemm_initialization {\n    const bennu_buffer *b;",
    ] {
        assert!(definitions.contains(phrase), "{definitions}");
    }
    folder.write("list.json", folder.succeeds("examine --metacommands --json"));
    assert_eq!(folder.json("list.json")["metacommands"][2]["execution"][0]["name"], "q");
}
