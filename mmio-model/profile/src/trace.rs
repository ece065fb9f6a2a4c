//! A recording in the Trace Event Format, which Perfetto opens.
//!
//! A tile is a process. Its core and its channels are threads, and its locks are counters.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use bennu_model::profile::{Event, EventKind, LockId, MOST_EVENTS, Party, State, Unit};
use bennu_regs::{TileCoord, TileKind};
use serde_json::{Value, json};

use crate::Run;
use crate::figures::WORD_BYTES;
use crate::text::count;

const NS_A_SECOND: u128 = 1_000_000_000;

/// The firmware's process, and its threads.
const FIRMWARE: u32 = 1;
const COMMANDS: u32 = 2;
const CONTROL_CODE: u32 = 3;
const NOTES: u32 = 4;

/// The names of the tracks that have been used: by process, and thread if it is one.
type Names = BTreeMap<(u32, Option<u32>), String>;

struct Writer<'a> {
    run: &'a Run,
    text: String,
    names: Names,
}

impl Run {
    /// The trace, as JSON with one event a line.
    pub fn to_trace(&self) -> String {
        let about = json!({
            "version": 1,
            "title": self.title,
            "cycles": self.recording.cycles,
            "clock_hz": self.geometry().clock_hz,
            "exact": self.recording.is_exact,
            "dropped_events": self.recording.events.dropped().map_or(0, |it| it.0),
            "failure": self.failure,
        });
        let text = format!("{{\"displayTimeUnit\":\"ns\",\"otherData\":{about},\"traceEvents\":[");
        let names = Names::from([((FIRMWARE, None), "firmware".into())]);
        let mut writer = Writer { run: self, text, names };
        let mut events = Vec::from_iter(self.recording.events.iter());
        events.sort_by_key(|event| event.cycles.start);
        events.into_iter().for_each(|event| writer.event(event));
        writer.notes();
        for ((pid, tid), name) in std::mem::take(&mut writer.names) {
            let kind = if tid.is_some() { "thread_name" } else { "process_name" };
            let tid = tid.unwrap_or(pid);
            writer.add(
                json!({"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": {"name": name}}),
            );
        }
        writer.text + "\n]}\n"
    }

    /// Says what the trace lacks, if the run had too many events.
    pub fn trace_note(&self) -> Option<String> {
        let (events, cycles) = self.recording.events.dropped()?;
        let [events, first, last, most] =
            [events, cycles.start, cycles.end, MOST_EVENTS as u64].map(count);
        Some(format!(
            "a trace holds at most {most} events, so the {events} that ended in cycles {first} to \
             {last} are left out"
        ))
    }
}

impl Writer<'_> {
    fn event(&mut self, Event { cycles, kind }: &Event) {
        let core = |tile| Party { tile, unit: Unit::Core };
        let (party, name, args) = match *kind {
            EventKind::Command(number) => {
                let track = self.firmware_track(COMMANDS, "commands");
                return self.slice(track, cycles, &format!("command {number}"), json!({}));
            }
            EventKind::ControlWait => {
                let track = self.firmware_track(CONTROL_CODE, "control code");
                return self.slice(track, cycles, "waits", json!({}));
            }
            EventKind::Lock { lock: (tile, number), value } => {
                let (pid, ts) = (self.process(tile), micro(self.nanoseconds(cycles.start)));
                let (name, args) = (format!("lock {number}"), json!({"value": value}));
                return self
                    .add(json!({"ph": "C", "name": name, "pid": pid, "ts": ts, "args": args}));
            }
            EventKind::Compute { tile, pc, bundles } => {
                let mut args = self.place(tile, pc);
                args["bundles"] = bundles.into();
                (core(tile), "compute".into(), args)
            }
            EventKind::Stall { tile, pc, state, lock } => {
                let name = match (lock, state) {
                    (Some(lock), _) => waits_for(tile, lock),
                    (_, State::Stream) => "waits for its stream".into(),
                    (_, State::Cascade) => "waits for the cascade".into(),
                    _ => "waits for a lock out of reach".into(),
                };
                (core(tile), name, self.place(tile, pc))
            }
            EventKind::StartUp(channel) => (channel, "starts up".into(), json!({})),
            EventKind::LockWait { channel, descriptor, lock } => {
                (channel, waits_for(channel.tile, lock), json!({"descriptor": descriptor}))
            }
            EventKind::Transfer { channel, descriptor, words, length } => {
                let [moved, bytes] = [words, length].map(|it| u64::from(it) * WORD_BYTES);
                let args = json!({"bytes": bytes, "moved": moved});
                (channel, format!("descriptor {descriptor}"), args)
            }
        };
        let track = self.track(party);
        self.slice(track, cycles, &name, args);
    }

    /// Marks the cycles that lack events, and a failure.
    fn notes(&mut self) {
        let (run, end) = (self.run, self.run.recording.cycles);
        if let Some(((_, cycles), note)) = run.recording.events.dropped().zip(run.trace_note()) {
            let track = self.firmware_track(NOTES, "notes");
            self.slice(track, &cycles, "events left out", json!({"why": note}));
        }
        if let Some(failure) = &run.failure {
            let ((pid, tid), ts) =
                (self.firmware_track(NOTES, "notes"), micro(self.nanoseconds(end)));
            let (name, args) = (failure.lines().next(), json!({"diagnosis": failure}));
            self.add(
                json!({"ph": "i", "name": name, "pid": pid, "tid": tid, "ts": ts, "args": args}),
            );
        }
    }

    fn place(&self, tile: TileCoord, pc: u16) -> Value {
        let mut args = json!({"pc": format!("{pc:#06x}")});
        if let Some(name) = self.run.function(tile, pc.into()) {
            args["function"] = name.into();
        }
        args
    }

    fn slice(&mut self, (pid, tid): (u32, u32), cycles: &Range<u64>, name: &str, mut args: Value) {
        // Each end is rounded by itself, so that slices that touch never overlap.
        let [start, end] = [cycles.start, cycles.end].map(|cycle| self.nanoseconds(cycle));
        let (ts, dur) = (micro(start), micro(end - start));
        args["cycles"] = (cycles.end - cycles.start).into();
        self.add(json!({"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args}));
    }

    fn add(&mut self, event: Value) {
        let comma = if self.text.ends_with('[') { "" } else { "," };
        write!(self.text, "{comma}\n{event}").expect("a string takes any text");
    }

    fn nanoseconds(&self, cycle: u64) -> u128 {
        u128::from(cycle) * NS_A_SECOND / u128::from(self.run.geometry().clock_hz)
    }

    fn firmware_track(&mut self, thread: u32, name: &str) -> (u32, u32) {
        self.names.entry((FIRMWARE, Some(thread))).or_insert_with(|| name.into());
        (FIRMWARE, thread)
    }

    /// Perfetto shows the number beside the name, so it reads as column and row.
    fn process(&mut self, tile: TileCoord) -> u32 {
        let pid = 100 + 10 * u32::from(tile.column) + u32::from(tile.row);
        let kind = self.kind(tile).select("interface", "memory", "compute");
        self.names.entry((pid, None)).or_insert_with(|| format!("{tile} {kind} tile"));
        pid
    }

    fn track(&mut self, Party { tile, unit }: Party) -> (u32, u32) {
        let pid = self.process(tile);
        let position = match unit {
            Unit::Channel(channel) => 1 + channel.position(self.kind(tile)) as u32,
            _ => 0,
        };
        let tid = 100 * pid + position;
        self.names.entry((pid, Some(tid))).or_insert_with(|| unit.to_string());
        (pid, tid)
    }

    fn kind(&self, tile: TileCoord) -> TileKind {
        self.run.geometry().kind(tile).unwrap_or(TileKind::Compute)
    }
}

fn waits_for(waiter: TileCoord, (tile, number): LockId) -> String {
    let place = if tile == waiter { String::new() } else { format!(" of {tile}") };
    format!("waits for lock {number}{place}")
}

/// The format counts in microseconds.
fn micro(nanoseconds: u128) -> f64 {
    nanoseconds as f64 / 1000.0
}
