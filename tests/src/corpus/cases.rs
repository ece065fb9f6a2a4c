//! The runs that make up the corpus: each application, with several sets of parameters.

use super::Mode::{Cap, KeepHigh, KeepLow, MarkHigh, MarkLow};
use super::{Blend, HueRange, Pipeline, Size, Threshold};

/// One application with one set of parameters.
#[derive(Clone, Debug)]
pub struct Case {
    /// The application's name, and a word for the parameters if they are not its main ones.
    pub name: String,
    /// The name of its files, such as `edge_detect_1080p`.
    pub application: String,
    /// The size of its frames.
    pub size: Size,
    /// What it must compute.
    pub pipeline: Pipeline,
    /// The parameter words of the compute tiles, from the lowest row up.
    pub parameters: Vec<i32>,
    /// How many times to submit it before the result is right.
    pub submissions: usize,
}

impl Case {
    fn new(family: &str, size: Size, variant: &str, pipeline: Pipeline) -> Self {
        let application = format!("{family}_{}p", size.height);
        let weights = |blend: Blend| [blend.alpha.into(), blend.beta.into(), blend.gamma.into()];
        let parameters = match pipeline {
            Pipeline::Threshold(ref stripes) => {
                let words = |&Threshold(levels, mode)| levels.into_iter().chain([mode as u8]);
                stripes.iter().flat_map(words).map(i32::from).collect()
            }
            Pipeline::ColourDetect([first, second]) => {
                [first.upper, first.lower, second.upper, second.lower].map(i32::from).into()
            }
            Pipeline::Denoise { blend, level, mode } => {
                let words = [weights(blend), [level, mode as u8, u8::MAX].map(i32::from)].concat();
                words.repeat(if family == DATA_PARALLEL { 4 } else { 1 })
            }
            Pipeline::EdgeDetect { taps, level, blend } => {
                [&taps.map(i32::from)[..], &[level.into()], &weights(blend)].concat()
            }
        };
        // The filter's core copies its taps before it waits for a frame, and it starts as soon as
        // it is loaded, so new taps apply from the second frame.
        let submissions = if matches!(pipeline, Pipeline::EdgeDetect { .. }) { 2 } else { 1 };
        let name = format!("{application}{variant}");
        Self { name, application, size, pipeline, parameters, submissions }
    }

    /// The right output for an RGBA frame.
    pub fn expected(&self, input: &[u8]) -> Vec<u8> {
        let mut output = vec![0; self.pipeline.output_bytes(self.size)];
        self.pipeline.compute(self.size, input, &mut output);
        output
    }
}

const TASK_PARALLEL: &str = "denoise_task_parallel";
const DATA_PARALLEL: &str = "denoise_data_parallel";

/// Every case. Each of the twelve applications has one under its own name.
pub fn cases() -> Vec<Case> {
    const ONE: i16 = Blend::ONE;
    let blend = |alpha, beta, gamma| Blend { alpha, beta, gamma };
    let single = |levels, mode| Pipeline::Threshold(vec![Threshold(levels, mode)]);
    let hues = |ranges: [(u8, u8); 2]| {
        Pipeline::ColourDetect(ranges.map(|(upper, lower)| HueRange { upper, lower }))
    };
    let denoise = |blend, level, mode| Pipeline::Denoise { blend, level, mode };
    let edges = |taps, level, blend| Pipeline::EdgeDetect { taps, level, blend };

    let stripes = vec![
        Threshold([127, 41, 205, 0], MarkLow),
        Threshold([14, 183, 92, 254], MarkHigh),
        Threshold([98, 70, 142, 128], Cap),
        Threshold([255, 1, 115, 77], KeepLow),
    ];
    let laplacian = [0, 1, 0, 1, -4, 1, 0, 1, 0].map(|tap| tap * 4096);
    let lopsided = [3900, -1500, 2300, 6800, -11000, -900, -2200, 5000, -3100];
    let runs = [
        ("color_threshold_v1", "", single([200, 200, 200, 0], MarkLow)),
        ("color_threshold_v1", "_keep_high", single([60, 128, 190, 99], KeepHigh)),
        ("color_threshold_v2", "", Pipeline::Threshold(stripes)),
        ("color_detect", "", hues([(190, 150), (255, 230)])),
        ("color_detect", "_low", hues([(100, 60), (30, 0)])),
        (TASK_PARALLEL, "", denoise(blend(ONE, -ONE, 0), 10, MarkLow)),
        (TASK_PARALLEL, "_mix", denoise(blend(7001, 12345, 100), 20, KeepHigh)),
        (DATA_PARALLEL, "", denoise(blend(0, ONE, 0), 0, KeepHigh)),
        (DATA_PARALLEL, "_mix", denoise(blend(-5000, 23456, 0), 240, Cap)),
        ("edge_detect", "", edges(laplacian, 40, blend(ONE, 0, 0))),
        ("edge_detect", "_overlay", edges(lopsided, 17, blend(9000, 11111, 0))),
    ];
    let at_each_size = |(family, variant, pipeline): (&str, &str, Pipeline)| {
        [Size::HD, Size::FULL_HD].map(|size| Case::new(family, size, variant, pipeline.clone()))
    };
    runs.into_iter().flat_map(at_each_size).collect()
}
