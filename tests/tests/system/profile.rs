//! The figures of a profile, against what can be worked out from the application.

use bennu::profile::{BottleneckKind, Profile};
use bennu::{ControlCode, Device, DeviceOptions, Statistics, Xclbin};
use bennu_toolchain::samples::{Application, Element, Gemm, Neon, stream_copy};

fn run(application: &Application, profile: bool, exact: bool) -> (Statistics, Option<Profile>) {
    let mut options = DeviceOptions::default();
    (options.profile, options.exact) = (Some(profile), Some(exact));
    let device = Device::open_with(&options).unwrap();
    let context = device.create_context(&Xclbin::from_bytes(&application.xclbin).unwrap()).unwrap();
    let code = ControlCode::from_bytes(&application.control_code).unwrap();
    let sizes = application.buffer_bytes.iter();
    let buffers = Vec::from_iter(sizes.map(|&bytes| device.create_buffer(bytes).unwrap()));
    let command = context.default_kernel().unwrap().command(&code).buffers(&buffers).build();
    (context.queue().submit(&command.unwrap()).unwrap().wait().unwrap(), context.take_profile())
}

#[test]
fn a_product_has_its_macs_its_bytes_and_all_of_its_cycles() {
    for (element, exact) in [(Element::I8, false), (Element::Bf16, true)] {
        let gemm = Gemm::new(element, 2, 32).unwrap();
        let application = gemm.build().unwrap();
        let (statistics, profile) = run(&application, true, exact);
        let profile = profile.unwrap();
        assert_eq!(profile.cycles(), statistics.cycles);
        let cores = profile.cores();
        assert_eq!(cores.iter().map(|core| core.macs).sum::<u64>(), gemm.macs());
        for core in cores {
            let stalls = core.memory_stall + core.lock_stall + core.stream_stall;
            assert_eq!(core.compute + stalls + core.cascade_stall + core.idle, profile.cycles());
            assert!(core.mac_utilisation > 0.0 && core.mac_utilisation < 1.0, "{core:?}");
            assert!(exact || core.memory_stall == 0, "{core:?}");
        }
        let bytes: usize = application.buffer_bytes.iter().sum();
        assert_eq!(profile.traffic().host_memory, bytes as u64);
    }
}

#[test]
fn the_bottleneck_follows_the_application() {
    for (application, kind) in [
        (stream_copy(1 << 18), BottleneckKind::HostTransfer),
        (Gemm::new(Element::Bf16, 1, 256).unwrap().build(), BottleneckKind::Compute),
    ] {
        let bottleneck = run(&application.unwrap(), true, false).1.unwrap().bottleneck().unwrap();
        assert_eq!(bottleneck.kind, kind, "{bottleneck}");
    }
}

#[test]
fn watching_changes_no_cycle() {
    let application = Neon::new(64, 32).unwrap().build().unwrap();
    let ((watched, _), (plain, none)) =
        (run(&application, true, false), run(&application, false, false));
    assert!(none.is_none());
    assert_eq!(watched.cycles, plain.cycles);
}
