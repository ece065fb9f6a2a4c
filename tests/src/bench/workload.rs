//! An application with its inputs and its native counterpart, and how the two are timed and compared.

use std::hint::black_box;

use anyhow::{Result, ensure};
use bennu::{Buffer, Command, ControlCode, Device, DeviceOptions, Queue, Statistics, Xclbin};
use half::bf16;

use super::clock::{self, Host};
use super::table::{Row, figure};

/// Computes the output from the inputs.
pub(super) type Native = dyn Fn(&[Vec<u8>], &mut [u8]);

pub(super) struct Workload {
    pub xclbin: Vec<u8>,
    pub control_code: Vec<u8>,
    pub inputs: Vec<Vec<u8>>,
    /// The output's position among the kernel's buffers. The inputs fill the others in order.
    pub output_slot: usize,
    pub output_bytes: usize,
    pub native: Box<Native>,
    pub agreement: Agreement,
    pub work: Work,
}

/// How close the model's output must be to the native one.
#[derive(Clone, Copy, Debug)]
pub(super) enum Agreement {
    Bytes,
    F32 { tolerance: f32 },
    Bf16 { tolerance: f32 },
}

/// What one submission gets done.
#[derive(Clone, Copy, Debug)]
pub(super) enum Work {
    Frame,
    Macs(usize),
    Copy(usize),
}

impl Workload {
    /// Times the model and the native code.
    pub fn measure(&self, host: &Host) -> Result<Row> {
        let mut session = self.start(&DeviceOptions::default())?;
        let mut per_bundle = f64::INFINITY;
        let model = clock::best(|| {
            session.verified(|session| {
                let (mut bundles, mut submissions) = (0.0, 0.0);
                let mean = clock::round(|| {
                    bundles += session.submit(1)?.bundles as f64;
                    submissions += 1.0;
                    Ok(())
                })?;
                per_bundle = per_bundle.min(mean.processor * submissions / bundles);
                Ok(mean.processor)
            })
        })?;

        let mut output = vec![0; self.output_bytes];
        let mut compute = || {
            (self.native)(black_box(&self.inputs), black_box(&mut output));
            Ok(())
        };
        let native = clock::best(|| Ok(clock::round(&mut compute)?.processor))?;

        let (amount, unit, baseline) = match self.work {
            Work::Frame => (1.0, "frames/s", "native"),
            Work::Macs(macs) => (macs as f64 / 1e9, "GMAC/s", "native"),
            Work::Copy(bytes) => (bytes as f64 / 1e9, "GB/s", "memcpy"),
        };
        Ok(Row {
            cycles_per_bundle: per_bundle.is_finite().then_some(per_bundle * host.hertz),
            measured: format!("{} {unit}", figure(amount / model)),
            baseline: format!("{baseline} {} {unit}", figure(amount / native)),
            ratio: format!("{}x the time", figure(model / native)),
        })
    }

    /// Loads the application on a device of its own, and warms it up.
    pub fn start(&self, options: &DeviceOptions) -> Result<Session> {
        let mut expected = vec![0; self.output_bytes];
        (self.native)(&self.inputs, &mut expected);

        let device = Device::open_with(options)?;
        let context = device.create_context(&Xclbin::from_bytes(&self.xclbin)?)?;
        let code = ControlCode::from_bytes(&self.control_code)?;
        let inputs = self.inputs.iter().map(|bytes| device.create_buffer_from(bytes.clone()));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        let output = device.create_buffer(self.output_bytes)?;
        let mut buffers: Vec<_> = inputs.iter().collect();
        buffers.insert(self.output_slot, &output);
        let command = context.default_kernel()?.command(&code).buffers(buffers).build()?;

        let queue = context.queue();
        let session = Session { queue, command, output, expected, agreement: self.agreement };
        // Some applications take up their parameters only with the second frame.
        session.submit(2)?;
        Ok(session)
    }
}

/// A workload on a device.
pub(super) struct Session {
    queue: Queue,
    command: Command,
    output: Buffer,
    expected: Vec<u8>,
    agreement: Agreement,
}

impl Session {
    /// Runs the command `count` times, one after another.
    pub fn submit(&self, count: usize) -> Result<Statistics> {
        let mut total = Statistics::default();
        for _ in 0..count {
            total += self.queue.submit(&self.command)?.wait()?;
        }
        Ok(total)
    }

    /// Spoils the output, calls `run`, and checks that the output is right again.
    pub fn verified<T>(&mut self, run: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        for (byte, right) in self.output.write()?.iter_mut().zip(&self.expected) {
            *byte = !right;
        }
        let result = run(self)?;
        let wrong = self.agreement.count_wrong(&self.output.read()?, &self.expected);
        ensure!(
            wrong == 0,
            "{wrong} elements differ from the native result ({:?})",
            self.agreement
        );
        Ok(result)
    }

    pub fn has_output_of(&self, other: &Self) -> Result<bool> {
        Ok(self.output.read()?[..] == other.output.read()?[..])
    }
}

impl Agreement {
    fn count_wrong(self, got: &[u8], wanted: &[u8]) -> usize {
        fn beyond<const BYTES: usize>(
            tolerance: f32,
            both: [&[u8]; 2],
            value: impl Fn([u8; BYTES]) -> f32,
        ) -> usize {
            let [got, wanted] = both.map(|bytes| bytes.as_chunks().0.iter().copied().map(&value));
            let errors = got.zip(wanted).map(|(got, wanted)| (got - wanted).abs());
            errors.filter(|error| error.is_nan() || *error > tolerance).count()
        }
        match self {
            Self::Bytes => got.iter().zip(wanted).filter(|(got, wanted)| got != wanted).count(),
            Self::F32 { tolerance } => beyond(tolerance, [got, wanted], f32::from_le_bytes),
            Self::Bf16 { tolerance } => {
                beyond(tolerance, [got, wanted], |bytes| bf16::from_le_bytes(bytes).to_f32())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nan_or_a_distant_value_is_wrong_and_a_zero_may_have_either_sign() {
        let (got, wanted) = ([-0.0, 1.25, 2.0, f32::NAN], [0.0, 1.0, 1.0, 1.0]);
        let [got, wanted] = [got, wanted].map(|values| values.map(f32::to_le_bytes).concat());
        let wrong = |tolerance| Agreement::F32 { tolerance }.count_wrong(&got, &wanted);
        assert_eq!([0.0, 0.5, 1.0].map(wrong), [3, 2, 1]);
    }
}
