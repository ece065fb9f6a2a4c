//! The least of a driver: enough to speak to the firmware through its rings.

use bennu_abi::code::txn::{Header, Version};
use bennu_abi::code::{Operation, pdi, txn};
use bennu_abi::command::OPCODE_TRANSACTION;
use bennu_abi::mailbox::{Announcement, Channel, ID_MAGIC, RingMemory};
use bennu_abi::message::{
    ComputeUnit, ConfigureCu, CreateContext, ExecuteBuffer, MAX_BODY_WORDS, MapHostBuffer, Request,
    Status,
};
use bennu_abi::pci::{FIRMWARE_ALIVE, HEAP_ADDRESS};
use zerocopy::{FromBytes, IntoBytes};

/// The host address of the one heap that all contexts share, and its size.
pub const HEAP: u64 = 0x7000_0000_0000;
pub const HEAP_BYTES: usize = 1 << 20;
/// The address space of every context.
pub const PASID: u16 = 3;

pub trait Device: RingMemory {
    /// Runs until the firmware waits for the host.
    fn settle(&mut self);
    fn heap(&mut self) -> &mut [u8];
}

#[derive(Clone, Copy)]
pub struct Context {
    pub id: u32,
    pub channel: Channel,
}

pub struct Driver<D> {
    pub device: D,
    pub management: Channel,
    heap_used: usize,
    next_id: u32,
}

impl<D: Device> Driver<D> {
    pub fn attach(mut device: D) -> Self {
        device.settle();
        let address = device.load(FIRMWARE_ALIVE);
        let management = Announcement::load(&mut device, address).unwrap().channel();
        Self { device, management, heap_used: 0, next_id: 0 }
    }

    /// Sends a request, and returns its id.
    pub fn send<R: Request>(&mut self, channel: Channel, request: &R) -> u32 {
        self.next_id += 1;
        let id = ID_MAGIC | self.next_id;
        channel.requests.send(&mut self.device, id, R::OPCODE, request.as_bytes()).unwrap();
        id
    }

    /// Takes a response with its id, and holds it to its exact size as Linux does.
    pub fn receive<T: FromBytes>(&mut self, channel: Channel) -> Option<(u32, T)> {
        let mut body = [0; MAX_BODY_WORDS];
        let header = channel.responses.receive(&mut self.device, &mut body).unwrap()?;
        Some((header.id, T::read_from_bytes(&body.as_bytes()[..header.bytes as usize]).unwrap()))
    }

    pub fn call<R: Request>(&mut self, channel: Channel, request: &R) -> R::Response {
        let id = self.send(channel, request);
        self.device.settle();
        let (answered, response) = self.receive(channel).unwrap();
        assert_eq!(answered, id);
        response
    }

    pub fn status<R: Request>(&mut self, channel: Channel, request: &R) -> Status {
        Status::read_from_prefix(self.call(channel, request).as_bytes()).unwrap().0
    }

    pub fn manage<R: Request>(&mut self, request: &R) -> Status {
        self.status(self.management, request)
    }

    /// Puts bytes into the heap, aligned as a PDI must be, and returns their device address.
    pub fn place(&mut self, bytes: &[u8]) -> u64 {
        let offset = self.heap_used.next_multiple_of(ComputeUnit::PDI_ALIGNMENT as usize);
        self.device.heap()[offset..][..bytes.len()].copy_from_slice(bytes);
        self.heap_used = offset + bytes.len();
        HEAP_ADDRESS + offset as u64
    }

    /// A compute unit with this overlay, whose block writes index `data`.
    pub fn unit(&mut self, function: u8, overlay: &[Operation], data: &[u32]) -> ComputeUnit {
        let mut words = Vec::new();
        pdi::write(&mut words, overlay, data).unwrap();
        ComputeUnit::new(self.place(words.as_bytes()) as u32, function)
    }

    pub fn context(&mut self, start_column: u8, columns: u8, units: &[ComputeUnit]) -> Context {
        let request = CreateContext { start_column, columns, pasid: PASID, ..Default::default() };
        let created = self.call(self.management, &request);
        assert_eq!({ created.status }, Status::SUCCESS);
        let context = Context { id: created.context, channel: created.channels[0] };
        let heap = MapHostBuffer { context: context.id, address: HEAP, bytes: HEAP_BYTES as u64 };
        assert_eq!(self.manage(&heap), Status::SUCCESS);
        let mut all = [ComputeUnit::new(0, 0); _];
        all[..units.len()].copy_from_slice(units);
        let configure = ConfigureCu { count: units.len() as u32, units: all };
        assert_eq!(self.status(context.channel, &configure), Status::SUCCESS);
        context
    }

    /// A request to run a transaction on unit 0. Its block writes index `data`.
    pub fn command(&mut self, code: &[Operation], data: &[u32], buffers: &[u64]) -> ExecuteBuffer {
        let words = transaction(code, data);
        let address = self.place(words.as_bytes());
        let fixed = [OPCODE_TRANSACTION, address];
        execute(&[fixed.as_bytes(), (words.len() as u32).as_bytes(), buffers.as_bytes()])
    }
}

pub fn transaction(code: &[Operation], data: &[u32]) -> Vec<u32> {
    let mut words = Vec::new();
    txn::write(&mut words, Header::phoenix(Version::V0_1, 1), code, data).unwrap();
    words
}

/// A request to run unit 0 with these arguments.
pub fn execute(arguments: &[&[u8]]) -> ExecuteBuffer {
    let (bytes, mut arguments) = (arguments.concat(), [0_u32; _]);
    arguments.as_mut_bytes()[..bytes.len()].copy_from_slice(&bytes);
    ExecuteBuffer { unit: 0, arguments }
}
