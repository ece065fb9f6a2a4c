//! What convolution and pooling share: layouts, and a window that slides over padded pictures.

use crate::contract::Declared;
use crate::plan::{Plan, View};
use crate::settings::{Given, invalid};
use crate::{DataType, Kind, Result, Stage, Tensor};

pub(super) const LAYOUT: Declared = Declared::setting(
    "layout",
    Kind::Choice(&["nhwc", "nchw"]),
    "nhwc by default; nchw is converted on the array",
);
pub(super) const STRIDE: Declared =
    Declared::setting("stride", Kind::Integers, "down and across, or one for both; 1 by default");
pub(super) const PADDING: Declared = Declared::setting(
    "padding",
    Kind::Integers,
    "top, left, bottom and right, or the first two, or one for all",
);

/// Binds a tensor of four axes, and returns it with its channels last.
pub(super) fn channels_last(
    given: &Given,
    plan: &mut Plan,
    name: &'static str,
    stage: Stage,
) -> Result<View> {
    let tensor = given.typed(name, &[DataType::Int8, DataType::Bf16], 0)?;
    if tensor.shape.len() != 4 {
        return Err(invalid(name, tensor, "of 4 axes"));
    }
    let view = plan.input(given, name, stage);
    Ok(if is_planar(given) { view.permute(&[0, 2, 3, 1]) } else { view })
}

/// Binds `out` in the layout of the input, and returns it with its channels last.
pub(super) fn output(
    given: &Given,
    plan: &mut Plan,
    data_type: DataType,
    [n, h, w, c]: [usize; 4],
) -> Result<View> {
    match is_planar(given) {
        true => {
            Ok(plan.output("out", Tensor::new(data_type, &[n, c, h, w]))?.permute(&[0, 2, 3, 1]))
        }
        false => plan.output("out", Tensor::new(data_type, &[n, h, w, c])),
    }
}

fn is_planar(given: &Given) -> bool {
    given.choice("layout") == Some("nchw")
}

/// A positive number for down and one for across.
pub(super) fn pair(given: &Given, name: &'static str) -> Result<[usize; 2]> {
    match *given.integers(name).unwrap_or(&[1]) {
        [both @ (1..)] => Ok([both; 2]),
        [down @ (1..), across @ (1..)] => Ok([down, across]),
        ref other => Err(invalid(name, format!("{other:?}"), "one or two numbers above 0")),
    }
}

/// How a window slides along the height or the width.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slide {
    /// Of the input.
    pub length: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub padding: [usize; 2],
}

impl Slide {
    /// Down and across `x`, for a window of `taps`.
    pub fn both(given: &Given, x: &View, taps: [usize; 2]) -> Result<[Self; 2]> {
        let (stride, dilation) = (pair(given, "stride")?, pair(given, "dilation")?);
        let padding = match *given.integers("padding").unwrap_or(&[0]) {
            [all] => [[all; 2]; 2],
            [down, across] => [[down; 2], [across; 2]],
            [top, left, bottom, right] => [[top, bottom], [left, right]],
            ref other => return Err(invalid("padding", format!("{other:?}"), "1, 2 or 4 numbers")),
        };
        let slides = [0, 1].map(|it| Self {
            length: x.len(1 + it),
            taps: taps[it],
            stride: stride[it],
            dilation: dilation[it],
            padding: padding[it],
        });
        if slides.iter().any(|it| it.span(1) > it.padded()) {
            let [down, across] = slides.map(|it| it.span(1));
            let expected =
                format!("at least {down} by {across} with its padding, to hold the window");
            return Err(invalid("x", given.tensor("x"), expected));
        }
        Ok(slides)
    }

    fn padded(self) -> usize {
        self.length + self.padding[0] + self.padding[1]
    }

    /// How much of the padded input so many outputs see.
    pub fn span(self, outputs: usize) -> usize {
        (outputs - 1) * self.stride + (self.taps - 1) * self.dilation + 1
    }

    pub fn outputs(self) -> usize {
        (self.padded() - self.span(1)) / self.stride + 1
    }

    /// The length of a padded copy of the input, for so many outputs.
    pub fn room(self, outputs: usize) -> usize {
        self.span(outputs).max(self.padding[0] + self.length)
    }

    /// Turns an axis of the padded input into the taps, and the outputs from `first` that each feeds.
    pub fn taps_of(self, view: &View, axis: usize, first: usize, outputs: usize) -> View {
        let start = first * self.stride;
        let seen = view.slice(axis, start..start + self.span(outputs));
        seen.windows(axis, [self.taps, self.dilation, outputs, self.stride])
    }
}
