//! The metacommands: what each takes, and how it becomes passes.

mod attention;
mod convolution;
mod copy;
mod elementwise;
mod gemm;
mod lstm;
mod mvn;
mod pooling;
mod rescale;
mod rows;
mod softmax;
mod window;

use crate::Metacommand;

pub(crate) static METACOMMANDS: &[Metacommand] = &[
    gemm::METACOMMAND,
    convolution::METACOMMAND,
    attention::METACOMMAND,
    mvn::METACOMMAND,
    pooling::METACOMMAND,
    lstm::METACOMMAND,
    copy::METACOMMAND,
    elementwise::METACOMMAND,
    softmax::METACOMMAND,
    rescale::METACOMMAND,
];
