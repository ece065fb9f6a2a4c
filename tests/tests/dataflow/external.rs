//! Kernels from object files, and the names of code.

use bennu::{ControlCode, Device, DeviceOptions, Xclbin};
use bennu_tests::corpus::Repository;
use bennu_tests::dataflow::{Runner, checked};
use bennu_toolchain::graph::{Graph, Node};
use bennu_toolchain::kernel::{self, Element, Input, Kernel, Output, Port, bf16};
use bennu_toolchain::{Assembly, Linker, Object};

use super::{agrees, build, kernels, noise};

/// `void scale(int *in, int add, int *out)`, on 16 words, with a factor from a table and a stack frame.
const SCALE: &str = r"
        .macro idle count
        .rept \count
        nop
        .endr
        .endm

        .section .text.scale
        .globl scale
        .type scale, @function
scale:  paddb [sp], #32
        movxm p2, #factors + 4
        lda r2, [p2, #0]
        st r16, [sp, #-4]
        movx r16, #16
        .p2align 4
.Lword: lda r1, [p0], #4; add r16, r16, #-1
        idle 6
        jnz r16, #.Lword
        mul r1, r1, r2
        nop
        add r1, r1, r0
        st r1, [p1], #4
        nop
        lda r16, [sp, #-4]
        nop
        ret lr
        paddb [sp], #-32
        idle 4
        .size scale, . - scale

        .section .rodata
factors: .word 0, 3";

fn scaling(file: &[u8]) -> Graph {
    let ports = [Port::input(Element::I32), Port::scalar("add", 5), Port::output(Element::I32)];
    let scale = Kernel::external(&Object::read("scale", file).unwrap(), "scale", &ports, 32);
    let mut graph = Graph::new("scaling");
    let input = graph.input("input", 5, 64);
    let result = graph.share_cores(1, |graph| {
        let scaled = graph.call(&scale, &[input]).output();
        graph.call(&kernels::add(), &[scaled]).constant("amount", 0).output()
    });
    graph.output("output", 5, result);
    graph
}

#[test]
fn a_function_runs_from_an_object_file_and_from_a_linked_one() {
    let (object, warnings) = Assembly::new(SCALE).unwrap().object("scale.s").unwrap();
    assert_eq!(warnings, []);
    let objects = [object];
    let linked =
        Linker::new(&objects, &["scale"]).unwrap().link(0x200, 0x7_8000, |_| None).unwrap();
    for file in [objects[0].to_elf(), linked.to_elf()] {
        agrees(&build(&scaling(&file)), |inputs| {
            let words = inputs[0].as_chunks().0.iter().map(|&it| i32::from_le_bytes(it));
            vec![words.flat_map(|it| it.wrapping_mul(3).wrapping_add(5).to_le_bytes()).collect()]
        });
    }
}

#[test]
fn a_missing_function_is_named() {
    let (object, _) = Assembly::new(&SCALE.replace("scale", "other")).unwrap().object("").unwrap();
    let message = scaling(&object.to_elf()).build().unwrap_err().to_string();
    assert!(
        message.contains(r#"no object has a global symbol "scale""#) && message.contains("other"),
        "{message}"
    );
}

#[test]
fn a_matrix_product_from_amd_s_own_compiler_runs() {
    let air = Repository {
        name: "micropuma/mlir-air",
        commit: "22b2ad747f80d7e51ee1b22f38b0aff3311a154f",
    };
    let file = match air.read("tutorial/GEMM/09_gemm_extern_vec_4x4/mm.o") {
        Ok(file) => file,
        Err(reason) => return bennu_tests::skip(reason),
    };
    let objects = Object::read("mm.o", &file).unwrap();
    let (input, output) = (Port::input(Element::Bf16), Port::output(Element::Bf16));
    let multiply =
        Kernel::external(&objects, "matmul_bf16_bf16", &[input.clone(), input, output], 1024);
    let mut graph = Graph::new("chess");
    let [a, b] = ["a", "b"].map(|name| graph.input(name, 1, 8192));
    let c = graph.stream("c", 8192);
    let mut node = Node::new("multiply");
    let operands = [node.take(a), node.take(b), node.reserve(c)];
    node.call(&kernels::clear(), &[&operands[2]]);
    node.call(&multiply, &operands.each_ref());
    [a, b].into_iter().for_each(|it| node.release(it));
    node.send(c);
    graph.add(node);
    graph.output("c", 1, c);

    // It multiplies 64 by 64 matrices, stored by columns of blocks.
    let small = |seed| Vec::from_iter(noise(seed, 4096).iter().map(|&it| f32::from(it % 3) - 1.0));
    let bytes = |values: &[f32]| {
        Vec::from_iter(values.iter().flat_map(|&it| bf16::from_f32(it).to_le_bytes()))
    };
    let at = |row: usize, column: usize, [height, width]: [usize; 2]| {
        (column / width * (64 / height) + row / height) * height * width
            + row % height * width
            + column % width
    };
    let (a, b, mut c) = (small(1), small(2), vec![0.0; 4096]);
    for (row, column, k) in (0..64 * 64 * 64).map(|it| (it / 4096, it / 64 % 64, it % 64)) {
        c[at(row, column, [4, 4])] += a[at(row, k, [4, 8])] * b[at(k, column, [8, 4])];
    }
    let application = build(&graph);
    let runner = Runner::new(&application, &DeviceOptions::default()).unwrap();
    assert!(runner.run(&application, &[bytes(&a), bytes(&b)]).unwrap().0 == [bytes(&c)]);
}

fn one_call(kernel: &Kernel) -> bennu_toolchain::graph::Application {
    let mut graph = Graph::new("named");
    let input = graph.input("input", 2, 4096);
    let result = graph.call(kernel, &[input]).output();
    graph.output("output", 2, result);
    build(&graph)
}

#[test]
fn diagnoses_and_findings_name_the_kernel() {
    let stuck = Kernel::new("listener", |_: Input<i32>, output: Output<i32>| {
        let target = output.pointer();
        kernel::repeat(output.length(), |at| target.write(at, kernel::read_stream()));
    });
    let odd = Kernel::new("stumbler", |input: Input<i32>, output: Output<i32>| {
        let (source, target) = (input.pointer(), output.pointer().offset(1));
        kernel::repeat(input.vectors() - 1, |_| target.put(source.next()));
    });
    for kernel in [stuck, odd] {
        let message = checked(&one_call(&kernel), &[[0; 8192]]).unwrap_err().to_string();
        assert!(message.contains(&format!("is in `{}`", kernel.name())), "{message}");
    }
}

#[test]
fn a_profile_names_the_kernel() {
    let application = one_call(&bennu_toolchain::library::median_3());
    let mut options = DeviceOptions::default();
    options.profile = Some(true);
    let device = Device::open_with(&options).unwrap();
    let context = device.create_context(&Xclbin::from_bytes(&application.xclbin).unwrap()).unwrap();
    let code = ControlCode::from_bytes(&application.control_code).unwrap();
    let buffers = [(); 2].map(|()| device.create_buffer(8192).unwrap());
    let command =
        context.default_kernel().unwrap().command(&code).buffers(&buffers).build().unwrap();
    for _ in 0..2 {
        context.queue().submit(&command).unwrap().wait().unwrap();
        assert!(context.take_profile().unwrap().to_html().contains("median_3"));
    }
}
