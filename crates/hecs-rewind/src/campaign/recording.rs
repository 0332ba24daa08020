//! Lets a game play on from any frame of a recording of its campaign.
//!
//! A frame holds the world, and not the roster or the levels that are away. Those change seldom, so the run is saved when they
//! do, and the frames from then on carry that save. Resuming one resumes the save, and then loads the frame over it.

use hecs::World;
use hecs_rewind_format::index::Role;
use hecs_rewind_format::run;

use super::bookkeeping::{Bookkeeping, is_as_saved};
use super::live_roster::LiveRoster;
use super::{Campaign, CampaignError, CampaignResult, Resumed, Traveller};
use crate::{Archive, BoxError, Context, Error, Frame, Registry, Report, Subject, Timeline};

impl Campaign {
    /// Records a frame as [`Timeline::record_with`] does, such that a [recording](crate::recording) of it can be
    /// [resumed](Self::resume) as a whole run.
    ///
    /// While the timeline streams, this saves the run whenever its levels or its roster have changed, so the providers
    /// must then be lent too. Otherwise it adds nothing.
    ///
    /// A frame holds no providers. They resume as they were at the last such save, and [`Report::missing`] lists them.
    ///
    /// Resume a frame into an empty world. If a timeless entity has an id that the frame needs, or a patch has changed its
    /// level, the whole run resumes as it was at that save, and [`Report::lost_history`] says so.
    ///
    /// ```
    /// use hecs_rewind::campaign::{Campaign, Traveller};
    /// use hecs_rewind::recording::{FlightRecorder, Recording};
    /// use hecs_rewind::{Archive, BoxError, Capacity, Context, Registry, Scene, Timeline};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let file = folder.path().join("play.recording");
    /// let registry = Registry::builder().build()?;
    /// let (mut world, context) = (hecs::World::new(), Context::new());
    /// let mut timeline = Timeline::new(&registry, Capacity::frames(60));
    /// let recorder = FlightRecorder::create(&file)?;
    /// timeline.stream_to(&recorder);
    ///
    /// let mut campaign = Campaign::new(&registry);
    /// for level in ["Village", "Cave"] {
    ///     campaign.travel(&mut world, level, &context, |_| Ok(()))?;
    ///     campaign.record(&mut world, &mut timeline, &context)?;
    /// }
    /// recorder.flush()?;
    ///
    /// let frame = Recording::open(&file)?.save(1)?;
    /// let (resumed, _) = Campaign::resume(&registry, &mut world, &Archive::open(&frame)?, &context, |_, _| Ok(()))?;
    /// assert!(resumed.loaded() == ["Cave"] && resumed.levels().count() == 2);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Timeline::record_with`]. If the run cannot be saved, the frame is still recorded, and the recorder's
    /// [`take_error`](crate::recording::FlightRecorder::take_error) says why.
    pub fn record(
        &self,
        world: &mut World,
        timeline: &mut Timeline,
        context: &Context<'_>,
    ) -> Result<Frame, Error> {
        if timeline.is_streaming()
            && let Err(error) = self.renew_saved_run(world, context)
        {
            // No frame may carry a save that is out of date.
            LiveRoster::forget_saved_run(world);
            timeline.fail_streams(&format!("the run could not be saved: {error}"));
        }
        timeline.record_with(world, context)
    }

    /// Saves the run onto the live roster, unless the save that is there is still current.
    fn renew_saved_run(&self, world: &mut World, context: &Context<'_>) -> CampaignResult<()> {
        if !LiveRoster::has_saved_run(&self.scene, world) && !self.loaded.is_empty() {
            let bytes = self.save(world, context)?.to_bytes()?;
            LiveRoster::keep_saved_run(world, bytes.into(), &self.revision);
        }
        Ok(())
    }

    /// The run that a recording's frame carries, if the archive is such a frame.
    pub(super) fn run_of_frame<'a>(frame: &'a Archive<'_>) -> CampaignResult<Option<Archive<'a>>> {
        let Some(section) = frame.0.container().section(run::BEFORE_FRAME) else {
            return Ok(None);
        };
        let run = Archive::open_with_limits(section.bytes(), &frame.0.limits)?;
        Ok(Some(run))
    }

    /// [`resume`](Self::resume), for a recording's frame and the run that it carries. If the frame cannot be loaded
    /// over that run, the run is kept, and the report says so.
    pub(super) fn resume_frame(
        registry: &Registry,
        world: &mut World,
        run: &Archive<'_>,
        frame: &Archive<'_>,
        context: &Context<'_>,
        build: impl FnMut(&str, &mut World) -> Result<(), BoxError>,
    ) -> Result<(Self, Resumed), CampaignError> {
        // A frame that this build cannot read must leave the world as it is.
        registry.dry_run_own(&World::new(), frame, context)?;
        let (campaign, mut resumed) = Self::resume_run(registry, world, run, context, build)?;
        match campaign.load_frame_over(world, frame, &resumed, context) {
            Ok(report) => describe_frame(registry, world, report, &mut resumed),
            Err(cause) => {
                resumed.report.exact = false;
                resumed.report.lost_history = Some(format!(
                    "the run is as it was when its levels or roster last changed, and not as in the frame: {cause}"
                ));
            }
        }
        Ok((campaign, resumed))
    }

    /// Loads a frame over the world that its run was just resumed in. The error says why the frame was not loaded.
    fn load_frame_over(
        &self,
        world: &mut World,
        frame: &Archive<'_>,
        resumed: &Resumed,
        context: &Context<'_>,
    ) -> Result<Report, String> {
        let bookkeeping = Bookkeeping::of(self, world)
            .filter(|_| is_as_saved(resumed))
            .ok_or("a patch has changed its level, or a timeless entity has an id that it needs")?;
        let report = self
            .registry
            .load_later_frame(world, frame, context)
            .map_err(|error| error.to_string())?;
        bookkeeping.apply_to_frame(world);
        Ok(report)
    }
}

/// Makes the result of resuming a run speak of the frame that has since been loaded over it.
fn describe_frame(registry: &Registry, world: &World, mut report: Report, resumed: &mut Resumed) {
    // No frame holds a provider, so each is as the run was saved.
    let providers = registry.providers().iter();
    report
        .missing
        .extend(providers.map(|provider| Subject::new(Role::Provider, &provider.name, None)));
    report.unused_redirects = std::mem::take(&mut resumed.report.unused_redirects);
    resumed.report = report;
    for (_, arrival) in &mut resumed.arrivals {
        arrival
            .travellers
            .retain(|&entity| world.satisfies::<&Traveller>(entity));
    }
}
