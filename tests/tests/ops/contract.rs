//! Enumerating, creating and recording.

use bennu::Device;
use bennu_ops::DataType::{Int8, Int32};
use bennu_ops::{
    CommandList, Error, Kind, Metacommand, Operator, Settings, Stage, Tensor, metacommands,
};
use bennu_tests::ops::Array;

fn create(name: &str, pairs: &str) -> Result<Operator, Error> {
    let pairs = pairs.split_whitespace().map(|it| it.split_once('=').unwrap());
    Operator::create(name, &pairs.fold(Settings::new(), |all, (name, value)| all.with(name, value)))
}

#[test]
fn metacommands_describe_their_stages() {
    let names = Vec::from_iter(metacommands().iter().map(|it| it.name));
    assert_eq!(
        names.join(" "),
        "gemm convolution mha mvn pooling lstm copy elementwise softmax rescale"
    );
    let convolution = Metacommand::named("Convolution").unwrap();
    let kind = |stage, name| {
        convolution.parameters(stage).iter().find(|it| it.name == name).map(|it| it.kind)
    };
    assert_eq!(
        Stage::ALL.iter().map(|&it| kind(it, "w")).collect::<Vec<_>>(),
        [Some(Kind::Tensor), Some(Kind::Input), None]
    );
    assert_eq!(kind(Stage::Execution, "out"), Some(Kind::Output));
}

#[test]
fn a_refusal_says_exactly_why() {
    for (name, pairs, reason) in [
        ("gem", "", "there is no metacommand \"gem\"; there are gemm,"),
        ("gemm", "a=int8[2,3]", "gemm needs b"),
        ("elementwise", "a=bf16[2,3] function=add", "needs b or value"),
        ("elementwise", "a=bf16[2,3] b=bf16[2] function=add", "must be equal or 1"),
        ("elementwise", "a=bf16[2] b=bf16[2] function=exp", "function must be one of two values"),
        ("elementwise", "a=int32[2] b=int32[2] function=max", "not supported: int32"),
        ("softmax", "x=bf16[2,3] axis=2", "axis must be an axis of x"),
        ("rescale", "x=int8[2] scale=float32[] x_zero=128", "from -128 to 127, not 128"),
        ("rescale", "x=int32[2] scale=float32[] x_zero=1", "x_zero must be 0 for int32"),
        (
            "gemm",
            "a=int8[2,3] b=int8[4,5]",
            "a is int8[2, 3] and b is int8[4, 5], but a has a depth of 3 and b of 4",
        ),
        (
            "gemm",
            "a=int8[2,3] b=bf16[3,5]",
            "a is int8[2, 3] and b is bf16[3, 5], but they must have one type",
        ),
        ("gemm", "a=int8[2,3] b=int8[3,5] bias=int32[4]", "bias must then be int32[5]"),
        ("gemm", "a=int8[2,2,3] b=int8[3,3,5]", "b must have the batch of a"),
        ("gemm", "a=int8[3] b=int8[3,5]", "a must be of 2 axes or more, not int8[3]"),
        (
            "gemm",
            "a=int8[0,3] b=int8[3,5]",
            "a must be of at most 8 axes and 1 to 268435456 elements",
        ),
        ("gemm", "a=int8[99999,1] b=int8[1,99999]", "out must be of at most 8 axes and 1 to"),
        ("gemm", "a=int8[2,3] b=int8[3,5] shift=40", "shift must be at most 31 for int8, not 40"),
        ("gemm", "a=int8[2,3] b=int8[3,5] shift=-1", "shift must be a whole number"),
        ("gemm", "a=int8[2,3] b=int8[3,5] shift=1 SHIFT=1", "shift is given twice"),
        ("gemm", "a=int8[2,3] b=int8[3,5] activation=gelu", "not supported: gelu with int8 inputs"),
        ("gemm", "a=bf16[2,3] b=bf16[3,5] beta=2", "gemm with beta needs c"),
        ("gemm", "a=bf16[2,3] b=bf16[3,5] alfa=2", "gemm takes no \"alfa\" here; it takes a, b,"),
        ("gemm", "a=bf16[8,65536] b=bf16[65536,8] dataflow=systolic", "65536 is too deep"),
        (
            "convolution",
            "x=int8[1,8,8,6] w=int8[4,3,3,4]",
            "x has 6 channels, and w takes 4 in each of 1 groups",
        ),
        ("convolution", "x=int8[1,8,8,6] w=int8[4,3,3,6] groups=0", "x has 6 channels"),
        ("convolution", "x=int8[1,2,8,4] w=int8[4,3,3,4]", "x must be at least 3 by 3"),
        (
            "convolution",
            "x=int8[1,8,8,4] w=int8[4,3,3,4] stride=0",
            "stride must be one or two numbers above 0",
        ),
        (
            "mha",
            "q=bf16[3,8,8] k=bf16[2,8,8] v=bf16[2,8,8]",
            "the heads of k must divide those of q",
        ),
        ("mha", "q=bf16[1,8,512] k=bf16[1,8,512] v=bf16[1,8,8]", "heads of depths 512 and 8"),
        ("mvn", "x=bf16[4,8] axes=2", "axes must be different axes of x"),
        ("pooling", "x=int8[1,8,8,4] mode=max window=2 padding=2", "less than the window"),
        (
            "lstm",
            "x=bf16[2,1,4] w=bf16[1,8,4] r=bf16[1,8,2] direction=both",
            "r must be bf16[2, 8, 2]",
        ),
        ("gemm", "a=int8[4000000,4,8] b=int8[4000000,8,8]", "4000000 tiles of the result"),
        ("copy", "x=int8[4,4] shape=5,4", "it reaches element 19 of 16"),
        ("copy", "x=int8[4,4] permute=1,1", "permute must be an order of the view's 2 axes"),
    ] {
        let message = create(name, pairs).unwrap_err().to_string();
        assert!(message.contains(reason), "{name} {pairs}: {message}");
    }
}

#[test]
fn settings_that_mean_the_same_share_their_programs() {
    let first = create("copy", "x=int32[3,5] permute=1,0").unwrap();
    assert!(first.shares_programs_with(&create("COPY", "Permute=(1,0) X=INT32[3,5]").unwrap()));
    assert!(!first.shares_programs_with(&create("copy", "x=int32[3,5]").unwrap()));
}

#[test]
fn recording_names_a_wrong_binding() {
    let (device, copy) = (Device::open().unwrap(), create("copy", "x=int8[3,5]").unwrap());
    let [short, enough] = [12, 16].map(|it| device.create_buffer(it).unwrap());
    let refusal =
        |buffers: &[_]| CommandList::new().execute(&copy, buffers).unwrap_err().to_string();
    assert_eq!(refusal(&[("x", &enough)]), "copy needs out");
    assert_eq!(
        refusal(&[("x", &enough), ("out", &short)]),
        "out needs a buffer of 16 bytes, and has one of 12"
    );
    assert_eq!(refusal(&[("y", &enough)]), "copy takes no \"y\" here; it takes x, out");
}

#[test]
fn a_long_list_of_operators_runs_again_on_new_inputs() {
    let device = Device::open().unwrap();
    let (turn, gemm) = (
        create("copy", "x=int8[16,16] permute=1,0"),
        create("gemm", "a=int8[16,16] b=int8[16,16]"),
    );
    let (turn, gemm, random) = (turn.unwrap(), gemm.unwrap(), &mut fastrand::Rng::with_seed(1));
    let b = Array::random(random, Int8, &[16, 16]);
    let weights = device.create_buffer_from(b.to_bytes()).unwrap();
    let [mut x, y, out, persistent, temporary] =
        [256, 256, 1024, 4096, 4096].map(|it| device.create_buffer(it).unwrap());
    let mut list = CommandList::new();
    list.initialize(&gemm, &[("b", &weights), ("persistent", &persistent)]).unwrap();
    for [from, to] in [[&x, &y], [&y, &x]].into_iter().cycle().take(11) {
        list.execute(&turn, &[("x", from), ("out", to), ("temporary", &temporary)]).unwrap();
    }
    list.execute(&gemm, &[("a", &y), ("out", &out), ("persistent", &persistent)]).unwrap();
    let commands = list.close(&device).unwrap();
    for _ in 0..2 {
        let a = Array::random(random, Int8, &[16, 16]);
        x.write().unwrap().copy_from_slice(&a.to_bytes());
        let submission = commands.submit().unwrap();
        submission.wait().unwrap();
        assert!(submission.fences().len() > 1, "it takes several chains");
        let expected =
            (0..256).map(|at| (0..16).map(|k| a.at(&[k, at / 16]) * b.at(&[k, at % 16])).sum());
        let result = Array::from_bytes(Tensor::new(Int32, &[16, 16]), &out.read().unwrap());
        assert_eq!(result.values, expected.collect::<Vec<f64>>());
    }
}
