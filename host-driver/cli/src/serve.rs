//! `bennu serve`: the board as a PCI function for a virtual machine, over vfio-user.

mod function;
mod machine;
mod memory;
mod socket;

use std::io::{self, Write};
use std::path::PathBuf;
use std::{panic, process, thread};

use anyhow::{Context, Result, anyhow};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use vfio_user::Server;

use self::function::Function;
use self::machine::{Machine, Settings};
use self::socket::SocketFile;
use crate::files;

/// The thread that reads a client's messages.
const READER: &str = "bennu-client";

const AFTER_HELP: &str = "\
Clients are served one at a time, each with a new board, until the server is interrupted.
Why a command failed is printed on standard error.

Give QEMU 10.1 or later shared memory, an IOMMU and the device:
  -machine q35,memory-backend=ram -object memory-backend-memfd,id=ram,size=2G,share=on
  -cpu max,hypervisor=off -m 2G -device intel-iommu
  -device '{\"driver\":\"vfio-user-pci\",\"socket\":{\"path\":\"npu.sock\",\"type\":\"unix\"}}'

Boot the guest with  intel_iommu=on iommu=pt memmap=512M$1G  and then, in it:
  modprobe amdxdna tdr_timeout_ms=0
  echo 0x20000000@0x40000000 | tee /sys/kernel/debug/accel/0000:*/carveout

The module wants a file at /lib/firmware/amdnpu/1502_00/npu.sbin. If that is the image from
`cargo xtask firmware` the board boots it; any other stands for the firmware that is linked in.";

/// Offer the modelled NPU to a virtual machine as a PCI device, over vfio-user
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// The Unix socket to listen on; it is removed at exit
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

pub fn execute(arguments: Arguments) -> Result<()> {
    let Arguments { socket: path, settings } = arguments;
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let (listener, file) =
        SocketFile::bind(&path).with_context(|| format!("cannot listen on {}", path.display()))?;
    let server =
        Server::from_owned_fd(listener.into(), true, function::interrupts(), function::regions());
    files::print(&format!("Serving a modelled Phoenix NPU on {}.\n", path.display()))?;

    // vfio_user panics at some malformed messages. That is reported as the client's fault.
    let default_hook = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if thread::current().name() != Some(READER) {
            default_hook(panic);
        }
    }));
    let interrupted = signals.handle();
    thread::scope(|scope| {
        scope.spawn(|| {
            if signals.forever().next().is_some() {
                file.remove();
                process::exit(0);
            }
        });
        let error = loop {
            if let Err(error) = serve_client(&server, settings) {
                break error;
            }
        };
        interrupted.close();
        file.remove();
        Err(error)
    })
}

/// Waits for a client and serves it. Only the server's own trouble is an error.
fn serve_client(server: &Server, settings: Settings) -> Result<()> {
    let machine = Machine::new(settings);
    let (ending, board) = thread::scope(|scope| {
        let board = scope.spawn(|| machine.run());
        let reader = thread::Builder::new().name(READER.into());
        let ending = reader.spawn_scoped(scope, || server.run(&mut Function::new(&machine)));
        let ending = ending.map(|reader| reader.join());
        machine.stop();
        (ending, board.join())
    });
    board.map_err(|_| anyhow!("the model stopped"))?;
    match ending? {
        Ok(Ok(())) => {}
        Ok(Err(error @ vfio_user::Error::SocketAccept(_))) => return Err(error.into()),
        Ok(Err(error)) => say(format_args!("lost the client: {error}")),
        Err(_) => say("dropped the client: its message was malformed"),
    }
    Ok(())
}

/// Tells the user, unless nobody listens any more: the guest should outlive that.
fn say(news: impl std::fmt::Display) {
    writeln!(io::stderr(), "{news}").ok();
}
