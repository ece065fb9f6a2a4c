//! Writing, reading and damaging xclbins.

use bennu_xclbin::{Convention, Kernel, Pdi, Xclbin, XclbinError};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const SECTION_COUNT: usize = 448;
const SECTION_TABLE: usize = 456;
const KERNEL_XML: u8 = 2;
const DECOY_PDI: u8 = 18;

fn sample() -> Xclbin {
    let kernels = vec![
        Kernel::new("a<b>&\"c\"", 0x901, Convention::Opcode, 5),
        Kernel::new("old", 0x201, Convention::Legacy, 5),
        Kernel::new("twin", 0x902, Convention::Opcode, 5),
    ];
    let pdis = vec![Pdi::new(vec![1; 36], vec![0x201]), Pdi::new(vec![2; 50], vec![0x901, 0x902])];
    let mut xclbin = Xclbin::new(2, kernels, pdis);
    xclbin.partition.start_columns = vec![1, 2, 3];
    xclbin.generation = Some(3);
    xclbin
}

/// The sample's file, with the section of kernel XML turned into `kind` and holding `contents`.
fn with_xml_replaced(kind: u8, contents: &[u8]) -> Vec<u8> {
    let mut file = sample().to_bytes().unwrap();
    let mut entries = (0..file[SECTION_COUNT] as usize).map(|index| SECTION_TABLE + 40 * index);
    let entry = entries.find(|&at| file[at] == KERNEL_XML).unwrap();
    let place = [file.len() as u64, contents.len() as u64].map(u64::to_le_bytes).concat();
    file[entry] = kind;
    file[entry + 24..entry + 40].copy_from_slice(&place);
    file.extend(contents);
    file
}

#[test]
fn each_kernel_finds_its_pdi_after_a_round_trip() {
    let read = Xclbin::parse(&sample().to_bytes().unwrap()).unwrap();
    assert_eq!(read, sample());
    let images = read.kernels.iter().map(|kernel| read.pdi_of(kernel).unwrap().image[0]);
    assert_eq!(images.collect::<Vec<_>>(), [2, 1, 2]);
}

#[test]
fn buffers_follow_the_conventions_leading_arguments() {
    let offsets = |convention| -> Vec<_> {
        Kernel::new("k", 1, convention, 2).buffers().iter().map(|buffer| buffer.offset).collect()
    };
    assert_eq!(offsets(Convention::Legacy), [0x10, 0x18]);
    assert_eq!(offsets(Convention::Opcode), [0x14, 0x1C]);
}

#[test]
fn ip_layout_stands_in_for_the_xml_and_a_stray_pdi_is_ignored() {
    assert_eq!(Xclbin::parse(&with_xml_replaced(DECOY_PDI, &[9; 64])).unwrap(), sample());
}

#[test]
fn only_npu_kernels_with_a_pdi_are_listed() {
    let xml = br#"<project>
        <kernel name="vadd"><arg name="in1"/><instance name="vadd_1"/></kernel>
        <kernel name="orphan" type="dpu"><extended-data functional="0" dpu_kernel_id="0x7"/></kernel>
        <kernel name="real" type="dpu"><extended-data functional="1" dpu_kernel_id="0x201"/></kernel>
    </project>"#;
    let kernels = Xclbin::parse(&with_xml_replaced(KERNEL_XML, xml)).unwrap().kernels;
    assert_eq!(kernels.iter().map(|kernel| &kernel.name).collect::<Vec<_>>(), ["real"]);
    assert!(!kernels[0].is_conventional());
}

#[test]
fn deep_nesting_needs_no_stack() {
    let file = with_xml_replaced(KERNEL_XML, "<a>".repeat(200_000).as_bytes());
    assert_eq!(Xclbin::parse(&file), Err(XclbinError::NoKernel));
}

#[test]
fn every_prefix_is_called_truncated() {
    let file = sample().to_bytes().unwrap();
    for length in 1..file.len() {
        let result = Xclbin::parse(&file[..length]);
        assert!(matches!(result, Err(XclbinError::Truncated { .. })), "{length}: {result:?}");
    }
    assert_eq!(Xclbin::parse(b""), Err(XclbinError::Empty));
    assert_eq!(Xclbin::parse(b"00000011\n"), Err(XclbinError::NotXclbin));
}

#[test]
fn a_name_that_xrt_would_misread_is_not_written() {
    for name in ["a:b".to_string(), "n".repeat(64)] {
        let xclbin = Xclbin::new(1, vec![Kernel::new(&name, 1, Convention::Opcode, 0)], vec![]);
        assert_eq!(xclbin.to_bytes(), Err(XclbinError::UnwritableKernel { name }));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_survives_damage_has_a_pdi_for_each_kernel(
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..8),
    ) {
        let mut file = sample().to_bytes().unwrap();
        for (place, byte) in damage {
            *place.get_mut(&mut file) = byte;
        }
        if let Ok(xclbin) = Xclbin::parse(&file) {
            prop_assert!(xclbin.kernels.iter().all(|kernel| xclbin.pdi_of(kernel).is_some()));
        }
    }
}
