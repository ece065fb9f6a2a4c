//! Builds the three image applications for 720p, and saves their files in a folder.

use bennu_toolchain::samples::Vision;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args_os().nth(1).ok_or("name the folder to save them in")?;
    for vision in Vision::ALL {
        let application = vision.graph(1280, 720, 1)?.build()?;
        let [xclbin, ..] = application.save(&folder)?;
        println!("{}", xclbin.display());
        for (tile, program) in application.layout.cores() {
            let pipelined = program.loops.iter().filter(|it| it.interval.is_some());
            pipelined.for_each(|report| println!("  {tile} {report}"));
        }
    }
    Ok(())
}
