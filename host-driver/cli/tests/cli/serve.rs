//! `bennu serve`, to a client that is no virtual machine. `cargo xtask clients guest` has the real one.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::process::{Child, Command, Stdio};

use bennu_abi::pci::{Bar, FIRMWARE_ALIVE, MSIX_VECTORS, psp, smu};
use bennu_tests::fixtures::Fixture;
use vfio_bindings::bindings::vfio::{VFIO_PCI_CONFIG_REGION_INDEX, VFIO_PCI_MSIX_IRQ_INDEX};
use vfio_user::Client;

use crate::Folder;

const SERVE: &str = "serve --socket npu.sock";

struct Server(Child);

impl Server {
    fn start(folder: &Folder, line: &str) -> Self {
        let child = folder.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut server = Self(child.unwrap());
        let greeting = BufReader::new(server.0.stdout.take().unwrap()).lines().next();
        assert!(greeting.unwrap().unwrap().contains("npu.sock"));
        server
    }

    /// Ends it as a user would, and returns what it has said.
    fn interrupt(mut self) -> String {
        let kill = format!("kill -INT {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let mut said = String::new();
        self.0.stderr.take().unwrap().read_to_string(&mut said).unwrap();
        assert!(self.0.wait().unwrap().success(), "{said}");
        said
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn connect(folder: &Folder) -> Client {
    Client::new(&folder.path("npu.sock")).unwrap()
}

fn read(client: &mut Client, address: u32) -> u32 {
    let ((bar, offset), mut word) = (Bar::locate(address).unwrap(), [0; 4]);
    client.region_read(bar.index().into(), offset.into(), &mut word).unwrap();
    u32::from_le_bytes(word)
}

fn write(client: &mut Client, writes: &[(u32, u32)]) {
    for &(address, value) in writes {
        let (bar, offset) = Bar::locate(address).unwrap();
        client.region_write(bar.index().into(), offset.into(), &value.to_le_bytes()).unwrap();
    }
}

/// Powers the board, and starts the firmware whose file lies in the first `bytes` of the guest's memory.
fn boot(client: &mut Client, bytes: u32) {
    write(client, &[(smu::COMMAND, smu::Command::POWER_ON.0), (smu::INTERRUPT, 1)]);
    write(client, &[(psp::ARGUMENT_0, 0), (psp::ARGUMENT_1, 0), (psp::ARGUMENT_2, bytes)]);
    for command in [psp::Command::VALIDATE, psp::Command::START] {
        write(client, &[(psp::COMMAND, command.0), (psp::INTERRUPT, 0), (psp::INTERRUPT, 1)]);
    }
}

#[test]
fn a_client_finds_the_pci_function() {
    let folder = Folder::new(&Fixture::copy(1));
    let server = Server::start(&folder, SERVE);
    let (mut client, mut identity) = (connect(&folder), [0; 3]);
    client.region_read(VFIO_PCI_CONFIG_REGION_INDEX, 1, &mut identity).unwrap();
    assert_eq!(identity, [0x10, 0x02, 0x15]);
    for bar in Bar::ALL {
        assert_eq!(client.region(bar.index().into()).unwrap().size, u64::from(bar.bytes()));
    }
    assert_eq!(client.get_irq_info(VFIO_PCI_MSIX_IRQ_INDEX).unwrap().count, MSIX_VECTORS as u32);
    assert_eq!(server.interrupt(), "");
    assert!(!folder.path("npu.sock").exists());
}

#[test]
fn the_firmware_boots_and_a_reset_or_another_client_finds_the_board_as_new() {
    let folder = Folder::new(&Fixture::copy(1));
    let _server = Server::start(&folder, SERVE);
    let mut client = connect(&folder);
    boot(&mut client, 0);
    assert_ne!(read(&mut client, FIRMWARE_ALIVE), 0);
    client.reset().unwrap();
    assert_eq!(read(&mut client, FIRMWARE_ALIVE), 0);
    boot(&mut client, 0);
    assert_ne!(read(&mut client, FIRMWARE_ALIVE), 0);
    drop(client);
    assert_eq!(read(&mut connect(&folder), FIRMWARE_ALIVE), 0);
}

#[test]
fn the_board_reads_the_guests_memory_only_while_it_is_mapped() {
    let folder = Folder::new(&Fixture::copy(1));
    let mut damaged: Vec<u8> = bennu_firmware::envelope::seal(b"no program").collect();
    damaged.resize(4096, 0);
    folder.write("memory", damaged);
    let memory = File::options().read(true).write(true).open(folder.path("memory")).unwrap();

    let server = Server::start(&folder, &format!("{SERVE} --log"));
    let mut client = connect(&folder);
    client.dma_map(0, 0, 4096, memory.as_raw_fd()).unwrap();
    boot(&mut client, 4096);
    assert_eq!(read(&mut client, FIRMWARE_ALIVE), 0);
    client.dma_unmap(0, 4096).unwrap();
    boot(&mut client, 4096);
    assert_ne!(read(&mut client, FIRMWARE_ALIVE), 0);
    assert!(server.interrupt().contains("the PSP refuses the firmware"));
}

#[test]
fn only_the_socket_of_a_dead_server_is_replaced() {
    let folder = Folder::new(&Fixture::copy(1));
    folder.fails("serve --socket out.bin", 2, &["out.bin", "not a socket"]);
    folder.fails("serve --socket nowhere/npu.sock", 2, &["cannot listen on nowhere/npu.sock"]);
    let first = Server::start(&folder, SERVE);
    folder.fails(SERVE, 2, &["another server"]);
    assert_eq!(read(&mut connect(&folder), psp::STATUS), psp::READY);
    drop(first);
    let _second = Server::start(&folder, SERVE);
    assert_eq!(read(&mut connect(&folder), psp::STATUS), psp::READY);
}
