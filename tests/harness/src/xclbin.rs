//! The xclbin container, with its partition and its kernels' metadata.

use bennu_xclbin::{Convention, Kernel, Pdi, Xclbin};

use crate::{accepted, samples};

/// Reads a file. What is accepted has an image for each kernel, and can be written and read again.
pub fn check(file: &[u8]) {
    let Some(xclbin) = accepted(Xclbin::parse(file)) else { return };
    assert!(xclbin.kernels.iter().all(|kernel| xclbin.pdi_of(kernel).is_some()));
    let Some(written) = accepted(xclbin.to_bytes()) else { return };
    assert_eq!(Xclbin::parse(&written).unwrap().partition, xclbin.partition);
}

/// Our samples, and a file with two kernels and every optional section.
pub fn seeds() -> Vec<Vec<u8>> {
    let kernels = vec![
        Kernel::new("old", 1, Convention::Legacy, 2),
        Kernel::new("new", 2, Convention::Opcode, 1),
    ];
    let pdis = vec![Pdi::new(vec![1; 8], vec![1]), Pdi::new(vec![2; 8], vec![1, 2])];
    let mut full = Xclbin::new(4, kernels, pdis);
    full.generation = Some(3);
    full.partition.start_columns = vec![0, 1];
    let samples = samples::applications().map(|application| application.xclbin);
    samples.into_iter().chain([full.to_bytes().unwrap()]).collect()
}
