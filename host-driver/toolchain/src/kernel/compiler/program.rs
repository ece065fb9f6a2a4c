//! A program before scheduling: blocks of instructions, with the innermost loops kept whole.

use super::op::{Op, Site};
use super::registers::{Part, Registers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopId(pub usize);

/// How many times a loop runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Count {
    Constant(u32),
    /// As many as a register says.
    Register(Part),
    /// Earlier instructions set `lc`, having checked that there are iterations enough.
    Checked,
}

/// A loop with no jump or lock in it, which becomes a hardware loop.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    pub id: LoopId,
    pub body: Vec<Op>,
    pub count: Count,
    pub pipelined: bool,
    /// Its iterations do not depend on one another through memory or streams.
    pub independent: bool,
    /// It runs the iterations that its pipelined twin leaves over.
    pub is_remainder: bool,
    pub site: Site,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Op(Op),
    Loop(Loop),
}

impl Item {
    pub fn ops(&self) -> &[Op] {
        match self {
            Self::Op(op) => std::slice::from_ref(op),
            Self::Loop(it) => &it.body,
        }
    }

    pub fn ops_mut(&mut self) -> &mut [Op] {
        match self {
            Self::Op(op) => std::slice::from_mut(op),
            Self::Loop(it) => &mut it.body,
        }
    }
}

/// Code that is entered at its top. A jump, call or `done` can only be its last item.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    pub label: Label,
    pub items: Vec<Item>,
    pub jumps_to: Option<Label>,
    pub falls_through: bool,
    /// Registers that a caller or a callee has written when it starts.
    pub given: Vec<Part>,
    /// Registers that a caller or a callee reads when it has ended.
    pub passed: Vec<Part>,
    /// How many loops it is in.
    pub depth: u32,
}

impl Block {
    pub fn new(label: Label, depth: u32) -> Self {
        let (items, given, passed) = Default::default();
        Self { label, items, jumps_to: None, falls_through: true, given, passed, depth }
    }

    pub fn ops(&self) -> impl Iterator<Item = &Op> {
        self.items.iter().flat_map(Item::ops)
    }

    pub fn loops(&self) -> impl Iterator<Item = &Loop> {
        self.items.iter().filter_map(|item| match item {
            Item::Loop(it) => Some(it),
            Item::Op(_) => None,
        })
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Program {
    /// In the order of their addresses.
    pub blocks: Vec<Block>,
    pub registers: Registers,
    pub labels: usize,
    pub loops: usize,
    /// The loops that are made of jumps, each by its first block.
    pub outer_loops: Vec<(Label, Site)>,
    /// The names of its stretches of code, in order.
    pub stretches: Vec<String>,
    pub symbols: Vec<String>,
    pub constants: Vec<u8>,
    /// Words of the constants that hold addresses of code.
    pub code_pointers: Vec<(usize, Label)>,
    /// The constants before this may hold such words, so no other table can share them.
    pub shareable_from: usize,
    pub scratch_bytes: u32,
    pub scalar_spill_bytes: u32,
    pub vector_spill_bytes: u32,
    pub external_stack_bytes: u32,
}

impl Program {
    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn loop_id(&mut self) -> LoopId {
        self.loops += 1;
        LoopId(self.loops - 1)
    }

    pub fn ops(&self) -> impl Iterator<Item = &Op> {
        self.blocks.iter().flat_map(Block::ops)
    }

    pub fn ops_mut(&mut self) -> impl Iterator<Item = &mut Op> {
        self.blocks.iter_mut().flat_map(|block| &mut block.items).flat_map(Item::ops_mut)
    }

    /// Replaces each instruction with those that `replace` adds to the list.
    pub fn rewrite(&mut self, mut replace: impl FnMut(Op, &mut Registers, &mut Vec<Op>)) {
        for block in &mut self.blocks {
            for item in std::mem::take(&mut block.items) {
                let mut ops = Vec::new();
                match item {
                    Item::Op(op) => {
                        replace(op, &mut self.registers, &mut ops);
                        block.items.extend(ops.into_iter().map(Item::Op));
                    }
                    Item::Loop(it) => {
                        it.body
                            .into_iter()
                            .for_each(|op| replace(op, &mut self.registers, &mut ops));
                        block.items.push(Item::Loop(Loop { body: ops, ..it }));
                    }
                }
            }
        }
    }
}
