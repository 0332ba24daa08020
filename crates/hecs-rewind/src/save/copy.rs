//! Makes a [`Save`]: copies a frame's objects, resources and providers, and runs the game's conversions on them.
//!
//! This is the share of saving that may need the context. Everything else is left to `encode`.

use std::collections::BTreeMap;

use hecs_rewind_format::index::Role;
use hecs_rewind_format::{Limits, container};

use super::header::Content;
use super::{Archive, Header, Save, Section, encode_error};
use crate::identity::Root;
use crate::registry::{IDENTITY, ROOT};
use crate::scene::Level;
use crate::snapshot::restore::Scope;
use crate::snapshot::{FlatSnapshot, PresentValues, Snapshot};
use crate::{Context, Error, Registry, column};

impl Save {
    /// Copies a frame, and runs the game's conversions and providers.
    ///
    /// The rewound resources come from `resources`, and all else from `snapshot` and `present`.
    pub(crate) fn new(
        registry: &Registry,
        snapshot: &Snapshot,
        present: &PresentValues,
        resources: &[Box<dyn column::AnyColumn>],
        context: &Context<'_>,
    ) -> Result<Self, Error> {
        // Columns that have been still are shared and not cloned, which keeps the game thread's share small.
        let objects = FlatSnapshot::sharing(registry, snapshot, present, |at| {
            Scope::Load.manages(registry, at)
        });
        let mut save = Self::with_objects(objects, registry, snapshot, present);
        let (converted, was_asked) = context.watch(|| {
            save.convert_components(context)?;
            save.add_resources(resources, present, context)
        });
        converted?;
        save.needs_context = was_asked || save.has_untried_conversion(snapshot);
        // Providers are outside the watch: they always use the context, and the earlier frames of a history have none.
        save.add_providers(context)?;
        Ok(save)
    }

    /// Whether a converted component has had objects, and has none now. Its conversion has then not run for this frame,
    /// so nothing shows whether it needs the context for an earlier one.
    fn has_untried_conversion(&self, snapshot: &Snapshot) -> bool {
        let components = self
            .registry
            .components()
            .iter()
            .zip(&self.objects.columns)
            .enumerate();
        let mut untried = components.filter(|(_, (component, column))| {
            column.len() == 0
                && component
                    .storage
                    .codec
                    .as_ref()
                    .is_some_and(|codec| codec.converts())
        });
        untried.any(|(at, _)| {
            snapshot
                .tables
                .iter()
                .any(|table| table.column(at).is_some())
        })
    }

    /// Whether earlier frames must be encoded with the context, and so on the game's thread.
    pub(crate) fn needs_context(&self) -> bool {
        self.needs_context
    }

    /// A save with no objects, resources, providers or sections, for the other constructors to fill in.
    pub(super) fn empty(registry: &Registry, content: Content) -> Self {
        let header = Header::from_stored(Default::default(), container::VERSION);
        Self {
            header: header.with_content(content.clone()),
            content,
            limits: Limits::default(),
            compress: Box::new(|_| false),
            registry: registry.clone(),
            objects: FlatSnapshot::empty(registry),
            sections: BTreeMap::new(),
            providers: Vec::new(),
            converted: Vec::new(),
            resources: Vec::new(),
            free: Vec::new(),
            unsaved: Vec::new(),
            timeless: Vec::new(),
            world_copy: None,
            is_nested: false,
            history: None,
            needs_context: false,
        }
    }

    /// A part with no objects. A campaign lays it over a level that has no saved state.
    pub(crate) fn of_nothing(registry: &Registry) -> Self {
        Self {
            is_nested: true,
            ..Self::empty(registry, Content::world(None))
        }
    }

    /// A save that holds the header and the sections of another, without decoding any.
    pub(crate) fn copy_of(registry: &Registry, archive: &Archive<'_>) -> Self {
        let header = archive.header();
        let sections = archive.0.container().sections();
        let sections = sections
            .map(|(name, section)| (name.to_owned(), Section::Bytes(section.bytes().to_vec())));
        let level = header.level().map(str::to_owned);
        let content = if header.has_world() {
            Content::world(level)
        } else {
            Content {
                level,
                ..Content::providers()
            }
        };
        Self {
            header,
            sections: sections.collect(),
            ..Self::empty(registry, content)
        }
    }

    /// Copies a frame's objects, with each component in a single column. It runs no conversion, and adds no resources
    /// or providers.
    pub(super) fn of_objects(
        registry: &Registry,
        snapshot: &Snapshot,
        present: &PresentValues,
    ) -> Self {
        let objects = FlatSnapshot::new(registry, snapshot, present, |at| {
            Scope::Load.manages(registry, at)
        });
        Self::with_objects(objects, registry, snapshot, present)
    }

    /// Makes a save of objects that were copied from this frame, and adds the frame's other handles and its level.
    fn with_objects(
        objects: FlatSnapshot,
        registry: &Registry,
        snapshot: &Snapshot,
        present: &PresentValues,
    ) -> Self {
        // A component that rewinds, as identities do, has present values only on timeless entities.
        let (timeless, identities) = &present.components[IDENTITY];
        let unsaved = present.timeless.iter().filter(|(layout, _)| !layout.saved);
        let root = objects.columns[ROOT].iter::<Root>().next();
        let level = Level::of(registry, root.map(|(_, root)| root));
        Self {
            objects,
            free: snapshot.free.to_vec(),
            unsaved: unsaved.flat_map(|(_, handles)| handles).copied().collect(),
            timeless: timeless
                .iter()
                .copied()
                .zip(identities.rows().iter().cloned())
                .collect(),
            ..Self::empty(registry, Content::world(level.name.clone()))
        }
    }

    /// Runs the game's conversions on the components that have one, and fills in `converted`.
    pub(super) fn convert_components(&mut self, context: &Context<'_>) -> Result<(), Error> {
        for (at, component) in self.registry.components().iter().enumerate() {
            let codec = component
                .storage
                .codec
                .as_ref()
                .filter(|codec| codec.converts());
            let converted = codec.map(|codec| {
                codec.convert(
                    &self.objects.columns[at].pieces().collect::<Vec<_>>(),
                    context,
                )
            });
            let converted = converted
                .transpose()
                .map_err(|error| self.component_error(at, error))?;
            // Every component gets an entry, so that the list is by component.
            self.converted.push(converted);
        }
        Ok(())
    }

    /// Copies or converts each saved resource. The rewound ones come from `rewound`, and the others from `present`.
    pub(super) fn add_resources(
        &mut self,
        rewound: &[Box<dyn column::AnyColumn>],
        present: &PresentValues,
        context: &Context<'_>,
    ) -> Result<(), Error> {
        for (at, resource) in self.registry.resources().iter().enumerate() {
            let value = if resource.storage.rewound {
                &*rewound[at]
            } else {
                &*present.resources[at]
            };
            let stored = match &resource.storage.codec {
                Some(codec) if codec.converts() => {
                    let converted = codec.convert(&[value], context);
                    Some(converted.map_err(|error| {
                        encode_error(Role::Resource, &resource.name, None, error)
                    })?)
                }
                Some(_) => Some(value.duplicate()),
                None => None,
            };
            self.resources.push(stored);
        }
        Ok(())
    }

    /// Asks each provider for its data.
    pub(super) fn add_providers(&mut self, context: &Context<'_>) -> Result<(), Error> {
        for provider in self.registry.providers() {
            // The outer error says that it is not lent, and the inner one is the provider's own.
            let data = provider.access.save(context)?;
            self.providers.push(data.map_err(|cause| {
                encode_error(Role::Provider, &provider.name, None, (None, cause))
            })?);
        }
        Ok(())
    }
}
