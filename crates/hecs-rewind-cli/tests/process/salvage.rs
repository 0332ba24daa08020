//! `salvage` on sections that match their checksums, and yet are not what their names say.

use super::repair::run;
use super::*;

/// Salvages a file, checks that the result is whole, and returns the list of losses.
fn losses(bytes: &[u8]) -> Value {
    let folder = Folder::new();
    folder.write("broken", bytes);
    let lost = folder.json("salvage broken -o mended --json")["lost"].clone();
    assert_eq!(folder.text("verify mended"), "mended: whole\n");
    lost
}

/// The same file with a section under another name.
fn renamed(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let container = Container::open(bytes, &Limits::default()).unwrap();
    let mut writer = Writer::new(container.metadata(), 0);
    for (name, content) in container.sections() {
        let name = if name == old { new } else { name };
        writer.section(name, |out| out.extend(content.bytes()));
    }
    writer.finish()
}

#[test]
fn a_whole_run_or_replay_loses_nothing() {
    assert_eq!(losses(&run()), json!([]));
    assert_eq!(losses(&replay()), json!([]));
}

#[test]
fn a_history_with_no_frames_keeps_its_reason() {
    let folder = Folder::with_saves();
    let bytes = folder.read("b");
    let container = Container::open(&bytes, &Limits::default()).unwrap();
    let mut writer = Writer::new(container.metadata(), 0);
    for (name, content) in container.sections() {
        writer.section(name, |out| out.extend(content.bytes()));
    }
    writer.section("replay/history", |out| {
        out.extend(3_u64.to_le_bytes());
        out.extend(b"they did not fit");
    });
    assert_eq!(losses(&writer.finish()), json!([]));
}

#[test]
fn a_part_that_is_no_save_is_lost() {
    let bytes = forge(&run(), "campaign/level/1", Vec::clear);
    assert_eq!(losses(&bytes), json!(["the level `Inn`"]));
}

#[test]
fn a_part_that_was_damaged_before_it_was_stored_keeps_its_other_columns() {
    let bytes = forge(&run(), "campaign/level/1", |part| {
        *part = forge(part, "component/mind", |values| values.push(0));
    });
    assert_eq!(
        losses(&bytes),
        json!(["the component `mind`: 1 value, in the level `Inn`"])
    );
}

#[test]
fn a_part_past_a_limit_is_refused_and_not_dropped() {
    let mut world = World::new();
    for health in 0..200_u32 {
        world.spawn((health,));
    }
    let crowd = save(&mut world, 0).to_bytes().unwrap();
    let bytes = forge(&run(), "campaign/level/1", |part| part.clone_from(&crowd));
    let mut limits = Limits::default();
    limits.objects = 100;
    assert!(hecs_rewind::Archive::salvage(&run(), &limits).is_ok());
    let error = hecs_rewind::Archive::salvage(&bytes, &limits).unwrap_err();
    assert!(error.to_string().contains("limit on `objects`"), "{error}");
}

#[test]
fn a_run_without_its_manifest_or_notes_says_so() {
    let without_manifest = renamed(&run(), "campaign/run", "campaign/rum");
    assert_eq!(
        losses(&without_manifest),
        json!(["the list of the run's levels and travellers, and with it all of them"])
    );
    let without_notes = forge(&run(), "campaign/notes", Vec::clear);
    assert_eq!(
        losses(&without_notes),
        json!(["the run's exact order, and any objects that a patch was moving between levels"])
    );
}

#[test]
fn a_replay_that_lacks_a_section_loses_its_earlier_frames() {
    let replay = replay();
    for bytes in [
        renamed(&replay, "replay/0", "replay/8"),
        renamed(&replay, "replay/frames", "replay/framer"),
        forge(&replay, "replay/0", Vec::clear),
    ] {
        assert_eq!(
            losses(&bytes),
            json!(["the earlier frames that were stored with it"])
        );
    }
}
