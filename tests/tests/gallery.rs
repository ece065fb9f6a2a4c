//! Each broken application gets its diagnosis, in the words that the manual shows.

use bennu::diagnosis::{Awaited, Deadlock, Finding, FindingKind, Party, RootCause, Severity};
use bennu::{ContextOptions, ControlCode, Device, DeviceOptions, Error, Executor, Xclbin};
use bennu_tests::fixtures::{Fixture, pattern};
use bennu_tests::gallery::{BYTES, Mistake, Pipeline, cases};

const MANUAL: &str = include_str!("../../docs/debugging.md");

struct Run {
    error: Option<Error>,
    findings: Vec<Finding>,
    output: Vec<u8>,
}

impl Run {
    fn with(fixture: &Fixture, set: impl FnOnce(&mut DeviceOptions)) -> Self {
        let mut options = DeviceOptions::default();
        options.check = Some(false);
        set(&mut options);
        let device = Device::open_with(&options).unwrap();
        let (xclbin, mut limits) =
            (Xclbin::from_bytes(&fixture.xclbin()), ContextOptions::default());
        limits.cycle_budget = Some(1_000_000);
        let context = device.create_context_with(&xclbin.unwrap(), &limits).unwrap();
        let code = ControlCode::from_bytes(&fixture.transaction()).unwrap();
        let buffers = [device.create_buffer_from(pattern(0)), device.create_buffer(BYTES)]
            .map(Result::unwrap);
        let command = context.default_kernel().unwrap().command(&code).buffers(&buffers).build();
        let fence = context.queue().submit(&command.unwrap()).unwrap();
        let error = fence.wait().err();
        let output = buffers[1].read().map(|it| it.to_vec()).unwrap_or_default();
        Self { error, findings: fence.findings().to_vec(), output }
    }

    fn checked(fixture: &Fixture) -> Self {
        Self::with(fixture, |options| options.check = Some(true))
    }

    fn deadlock(&self) -> Option<&Deadlock> {
        self.error.as_ref()?.diagnosis()?.deadlock()
    }

    fn kinds(&self) -> Vec<FindingKind> {
        self.findings.iter().map(|it| it.kind).collect()
    }
}

/// Modelled cycles change as the model improves, and the manual need not follow.
fn without_cycles(text: &str) -> String {
    let parts =
        text.split(", cycle ").map(|it| it.trim_start_matches(|c: char| c.is_ascii_digit()));
    parts.collect()
}

fn assert_in_manual(name: &str, message: &str) {
    let section =
        MANUAL.split("\n### ").find(|it| it.lines().next().unwrap().contains(&format!("`{name}`")));
    let section = without_cycles(section.unwrap_or_default());
    assert!(
        section.contains(&without_cycles(message)),
        "the manual should show for {name}:\n{message}"
    );
}

fn case(name: &str) -> Fixture {
    cases().into_iter().find(|it| it.name == name).unwrap().fixture
}

#[test]
fn the_unbroken_application_works_and_has_no_findings() {
    let run = Run::checked(&Pipeline::default().build());
    assert!(run.error.is_none() && run.findings.is_empty(), "{:?} {:?}", run.error, run.findings);
    assert_eq!(run.output, pattern(0));
}

#[test]
fn each_hang_gets_its_root_cause_in_every_mode() {
    let modes: [fn(&mut DeviceOptions); 4] = [
        |options| options.executor = Some(Executor::Reference),
        |options| options.exact = Some(true),
        |options| options.jitter = Some(1),
        |options| options.check = Some(true),
    ];
    for case in cases() {
        let Mistake::Hang(cause) = case.mistake else { continue };
        let run = Run::with(&case.fixture, |_| {});
        assert_eq!(
            run.deadlock().map(|it| it.cause),
            Some(cause),
            "{}: {:?}",
            case.name,
            run.error
        );
        assert_in_manual(case.name, &run.error.unwrap().to_string());
        // The reference interpreter runs a spin until the cycle budget ends.
        for mode in modes.into_iter().skip(usize::from(cause == RootCause::EndlessLoop)) {
            let run = Run::with(&case.fixture, mode);
            assert_eq!(
                run.deadlock().map(|it| it.cause),
                Some(cause),
                "{}: {:?}",
                case.name,
                run.error
            );
        }
    }
}

#[test]
fn each_silent_mistake_is_found_first_on_both_executors_and_only_by_checking() {
    for case in cases() {
        let Mistake::Silent(kind, severity) = case.mistake else { continue };
        let findings = Run::checked(&case.fixture).findings;
        let first = findings.iter().find(|it| it.severity == severity);
        let first = first.unwrap_or_else(|| panic!("nothing is found in {}", case.name));
        assert_eq!((first.kind, first.severity), (kind, severity), "{}: {first}", case.name);
        assert_in_manual(case.name, &first.to_string());
        let reference = Run::with(&case.fixture, |options| {
            (options.check, options.executor) = (Some(true), Some(Executor::Reference));
        });
        assert!(reference.kinds().contains(&kind), "{}", case.name);
        assert_eq!(Run::with(&case.fixture, |_| {}).findings, []);
    }
}

#[test]
fn the_chain_is_typed_from_the_root_to_the_control_code() {
    let run = Run::with(&case("short-input"), |_| {});
    let chain = &run.deadlock().unwrap().chain;
    let [root, .., core, drain, output, code] = &chain[..] else { panic!("{chain:?}") };
    assert!(matches!(
        (&root.party, root.awaits),
        (Party::Channel { tile: (0, 0), sends: true, .. }, None)
    ));
    assert!(matches!(core.party, Party::Core { tile: (0, 2), .. }));
    assert!(matches!(
        drain.awaits,
        Some(Awaited::Lock { tile: (0, 2), lock: 3, value: -1, holds: 0, .. })
    ));
    assert!(matches!(output.awaits, Some(Awaited::Data { done: 768, expected: 1024, .. })));
    assert!(matches!(
        (&code.party, code.awaits),
        (Party::Operation { index: 6, .. }, Some(Awaited::Token))
    ));
}

#[test]
fn an_overflow_is_the_root_of_the_hang_that_follows_it() {
    let run = Run::with(&case("large-release"), |_| {});
    assert_eq!(run.deadlock().map(|it| it.cause), Some(RootCause::LockOverflow));
}

#[test]
fn a_finding_is_told_once_with_its_count() {
    let findings = Run::checked(&case("odd-pointer")).findings;
    assert_eq!((findings[0].count, findings[0].tile), (32, (0, 2)), "{findings:?}");
    let mut total = findings.clone();
    assert!(!findings[0].add_to(&mut total));
    assert_eq!((total.len(), total[0].count), (findings.len(), 64));
}

/// The findings with a second load beside the first, and with one more instruction before the store.
fn with_second_load(offset: &str, instruction: &str) -> Vec<FindingKind> {
    let pipeline = Pipeline::default()
        .edit("movx r2, #8", &format!("movx r2, #8\nmovxm p2, #INPUT + {offset}"))
        .edit(
            "vlda wl0, [p0], #32",
            &format!(
                "vlda wl0, [p0], #32; vldb wl1, [p2], #32\n{}{instruction}\nnop",
                "nop\n".repeat(7)
            ),
        );
    Run::checked(&pipeline.build()).kinds()
}

#[test]
fn a_doubtful_load_counts_only_if_its_value_is_used() {
    for (offset, kind) in
        [("4096", FindingKind::UninitialisedRead), ("4", FindingKind::MisalignedAccess)]
    {
        assert_eq!(with_second_load(offset, "nop"), [], "{kind}");
        assert_eq!(with_second_load(offset, "vadd.8 x0, x0, x1"), [kind]);
        assert_eq!(with_second_load(offset, "vmov wh0, wl1"), [], "only the low half is stored");
    }
}

#[test]
fn a_misaligned_load_that_is_shifted_into_place_is_no_mistake() {
    assert_eq!(with_second_load("4", "vshift x0, x0, x1, r1"), []);
}

#[test]
fn a_misaligned_store_is_an_error() {
    let run = Run::checked(&Pipeline::default().edit("p1, #OUTPUT", "p1, #OUTPUT + 16").build());
    assert_eq!(run.kinds(), [FindingKind::MisalignedAccess]);
    assert!(
        run.findings[0].message.contains("store has the address 0x70810"),
        "{}",
        run.findings[0]
    );
}

#[test]
fn a_stack_may_fill_its_room_but_not_leave_its_memory() {
    let stack = |base, frame| {
        let pipeline = Pipeline::default().edit("sp, #0x70000", &format!("sp, #{base}"));
        Run::checked(&pipeline.edit("[sp], #32", &format!("[sp], #{frame}")).build()).kinds()
    };
    assert_eq!(stack(0x70000, 1024), []);
    assert_eq!(stack(0x7FC00, 1024), []);
    assert_eq!(stack(0x7FC00, 1056), [FindingKind::StackCollision]);
}

#[test]
fn a_lock_that_starts_too_high_is_a_race_whoever_wins_it() {
    let run = Run::checked(&Pipeline { locks: [2, 0, 1, 0], ..Pipeline::default() }.build());
    assert_eq!(run.kinds().first(), Some(&FindingKind::DataRace));
}

#[test]
fn a_rewrite_that_changes_nothing_is_only_a_warning() {
    let pipeline = Pipeline::default();
    let mut fixture = pipeline.build();
    fixture.script.descriptor(bennu_regs::TileCoord::new(0, 2), 0, &pipeline.fill).unwrap();
    let found: Vec<_> =
        Run::checked(&fixture).findings.iter().map(|it| (it.kind, it.severity)).collect();
    assert_eq!(found, [(FindingKind::DescriptorRewritten, Severity::Warning)]);
}
