//! A run's output files: checked before it, and written together after it.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bennu::{Buffer, Parameters};
use bennu_abi::code::Format;
use image::ImageFormat;

use super::Arguments;
use super::buffers::Buffers;
use super::profile::ProfileFiles;
use crate::control::Control;
use crate::files::{self, OutputFile};
use crate::picture::{self, Size};

/// The files that a run will write.
pub struct Outputs<'a> {
    results: Vec<SavedBuffer<'a>>,
    statistics: Option<OutputFile>,
    pub profile: ProfileFiles,
}

struct SavedBuffer<'a> {
    buffer: &'a Buffer,
    file: OutputFile,
    /// The size at which to encode it, if the file is a picture.
    picture: Option<Size>,
}

impl<'a> Outputs<'a> {
    /// Finds every reason why a result could not be saved.
    pub fn check(
        arguments: &Arguments,
        control: &Control,
        parameters: &Parameters,
        buffers: &'a Buffers,
    ) -> Result<Self> {
        if arguments.buffers.iter().any(|spec| spec.destination.is_some()) && !control.waits() {
            let problem = format!("{} never waits for its results", arguments.control().display());
            // Legacy code records no length, so this is the only sign that it was cut between operations.
            ensure!(
                control.format() != Format::Legacy,
                "{problem}: the control code looks truncated"
            );
            eprintln!("warning: {problem}, so they may be incomplete");
        }
        let mut results = Vec::new();
        for (index, (spec, buffer)) in arguments.buffers.iter().zip(&buffers.list).enumerate() {
            let Some(path) = &spec.destination else { continue };
            let picture = picture_size(path, buffer, buffers.picture_size)
                .with_context(|| format!("buffer {index} ({spec})"))?;
            results.push(SavedBuffer { buffer, file: OutputFile::check(path)?, picture });
            if !control.code.buffers().get(index).is_some_and(|used| used.is_written) {
                eprintln!(
                    "warning: the control code starts no transfer into buffer {index} ({spec})"
                );
            }
        }
        let statistics = arguments.stats.as_deref().map(OutputFile::check).transpose()?;
        let profile = arguments.profiling.check()?;

        let mut application = vec![arguments.xclbin.clone(), arguments.control()];
        // Other JSON of that name, such as an earlier run's statistics, may be replaced.
        if parameters.kernel_name().is_some() || parameters.iter().next().is_some() {
            application.extend(arguments.settings.description(&arguments.xclbin));
        }
        let files = results.iter().map(|result| &result.file).chain(&statistics);
        let files: Vec<_> = files.chain(profile.iter()).collect();
        for (index, file) in files.iter().enumerate() {
            let name = file.name().display();
            ensure!(
                !files[..index].iter().any(|it| it.collides_with(file)),
                "two outputs go to {name}"
            );
            let is_application = application.iter().any(|path| file.replaces(path));
            ensure!(
                !is_application,
                "an output would overwrite {name}, which is part of the application"
            );
            let is_firmware =
                arguments.model.firmware.as_ref().is_some_and(|path| file.replaces(path));
            ensure!(!is_firmware, "an output would overwrite {name}, which is the firmware");
        }
        Ok(Self { results, statistics, profile })
    }

    /// Saves the buffers, and `statistics` if they were asked for.
    pub fn write(&self, statistics: &str) -> Result<()> {
        let views = self.results.iter().map(|result| result.buffer.read());
        let views = views.collect::<Result<Vec<_>, _>>()?;
        let contents = self.results.iter().zip(&views).map(|(result, view)| result.encode(view));
        let contents = contents.collect::<Result<Vec<_>>>()?;
        let results = self.results.iter().zip(&contents).map(|(it, bytes)| (&it.file, &bytes[..]));
        let statistics = self.statistics.iter().map(|file| (file, statistics.as_bytes()));
        files::write_all(&results.chain(statistics).collect::<Vec<_>>())
    }

    /// Saves `statistics` alone, if they were asked for.
    pub fn write_statistics(&self, statistics: &str) -> Result<()> {
        files::write_all(&Vec::from_iter(
            self.statistics.iter().map(|it| (it, statistics.as_bytes())),
        ))
    }
}

impl SavedBuffer<'_> {
    fn encode<'b>(&self, bytes: &'b [u8]) -> Result<Cow<'b, [u8]>> {
        let Some(size) = self.picture else { return Ok(bytes.into()) };
        if picture::is_transparent(size, bytes) {
            let name = self.file.name().display();
            eprintln!("warning: every pixel of {name} has alpha 0, so a viewer may show it blank");
        }
        Ok(picture::encode_png(size, bytes)?.into())
    }
}

fn picture_size(path: &Path, buffer: &Buffer, input: Option<Size>) -> Result<Option<Size>> {
    match picture::format_of(path) {
        None => Ok(None),
        Some(ImageFormat::Png) => {
            let size = input
                .context("a .png output takes its size from an input picture, and there is none")?;
            size.colour_type(buffer.len())?;
            Ok(Some(size))
        }
        Some(_) => bail!("pictures are saved as .png only"),
    }
}
