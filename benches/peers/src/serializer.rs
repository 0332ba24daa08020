//! hecs' column serializer, through bincode.

use std::collections::HashMap;

use bincode::config::{Configuration, Fixint, LittleEndian};
use hecs::serialize::column::{self, DeserializeContext, SerializeContext};
use hecs::{Archetype, ColumnBatchBuilder, ColumnBatchType, Entity, World};
use hecs_rewind_benches::crowd::{Crowd, Health, Inventory, Transform, Velocity};
use serde::de::{DeserializeSeed, SeqAccess};
use serde::ser::SerializeTuple;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::measure::{Rewinder, SHORT_RING, Saver};
use crate::ring::Ring;
use crate::stage::crowd;

/// Integers of fixed width are quicker than bincode's default, and make the save 8% longer.
const CONFIG: Configuration<LittleEndian, Fixint> = bincode::config::legacy();

macro_rules! columns {
    ($($name:ident)*) => {
        #[derive(Serialize, Deserialize)]
        enum Column {
            $($name),*
        }

        impl SerializeContext for Writer<'_> {
            fn component_count(&self, archetype: &Archetype) -> usize {
                0 $(+ usize::from(archetype.has::<$name>()))*
            }

            fn serialize_component_ids<S>(&mut self, of: &Archetype, mut out: S) -> Result<S::Ok, S::Error>
            where
                S: SerializeTuple,
            {
                $(column::try_serialize_id::<$name, _, _>(of, &Column::$name, &mut out)?;)*
                out.end()
            }

            fn serialize_components<S>(&mut self, of: &Archetype, mut out: S) -> Result<S::Ok, S::Error>
            where
                S: SerializeTuple,
            {
                $(column::try_serialize::<$name, _>(of, &mut out)?;)*
                out.end()
            }
        }

        impl DeserializeContext for Reader {
            fn deserialize_component_ids<'de, A>(&mut self, mut ids: A) -> Result<ColumnBatchType, A::Error>
            where
                A: SeqAccess<'de>,
            {
                self.0 = std::iter::from_fn(|| ids.next_element().transpose()).collect::<Result<_, _>>()?;
                let mut types = ColumnBatchType::new();
                self.0.iter().for_each(|id| match id {
                    $(Column::$name => _ = types.add::<$name>()),*
                });
                Ok(types)
            }

            fn deserialize_components<'de, A: SeqAccess<'de>>(
                &mut self,
                rows: u32,
                mut columns: A,
                batch: &mut ColumnBatchBuilder,
            ) -> Result<(), A::Error> {
                self.0.iter().try_for_each(|id| match id {
                    $(Column::$name => column::deserialize_column::<$name, _>(rows, &mut columns, batch)),*
                })
            }
        }
    };
}

columns!(Transform Velocity Health Inventory);

struct Writer<'a>(&'a World);

impl Serialize for Writer<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        column::serialize(self.0, &mut Writer(self.0), serializer)
    }
}

/// Holds the columns of the archetype that is being read.
struct Reader(Vec<Column>);

impl<'de> DeserializeSeed<'de> for Reader {
    type Value = World;

    fn deserialize<D: Deserializer<'de>>(mut self, deserializer: D) -> Result<World, D::Error> {
        column::deserialize(&mut self, deserializer)
    }
}

fn encode(world: &World, bytes: &mut Vec<u8>) {
    bytes.clear();
    bincode::serde::encode_into_std_write(Writer(world), bytes, CONFIG)
        .expect("every component can be written");
}

fn decode(bytes: &[u8]) -> World {
    bincode::serde::seed_decode_from_slice(Reader(Vec::new()), bytes, CONFIG)
        .expect("it is whole")
        .0
}

/// The Crowd with the ids of each archetype in one run.
///
/// With ids interleaved, the deserializer searches hecs' freelist for each handle, and takes quadratic time.
fn grouped(entities: usize) -> Crowd {
    let mut crowd = crowd(entities);
    let mut old = std::mem::take(&mut crowd.world);
    let handles: Vec<Entity> = old.query_mut::<Entity>().into_iter().collect();
    let moved: HashMap<Entity, Entity> = handles
        .into_iter()
        .map(|it| (it, crowd.world.spawn(old.take(it).expect("alive"))))
        .collect();
    crowd
        .members
        .iter_mut()
        .for_each(|member| *member = moved[member]);
    crowd
}

/// A ring of serialized worlds, whose buffers are reused.
pub struct Frames(Ring<Vec<u8>>);

impl Rewinder for Frames {
    type Stage = Crowd;

    fn new(entities: usize) -> (Self, Crowd) {
        (Self(Ring::default()), grouped(entities))
    }

    fn capacity(&self) -> Option<usize> {
        Some(SHORT_RING)
    }

    fn record(&mut self, crowd: &mut Crowd) {
        let bytes = self.0.advance();
        encode(&crowd.world, bytes);
        // The Crowd's size never changes, so this costs something only while the ring fills.
        bytes.shrink_to_fit();
    }

    fn back(&mut self, crowd: &mut Crowd) {
        crowd.world = decode(self.0.back());
    }
}

/// One serialized world, with no checksum and no names or versions of types.
pub struct Saves;

impl Saver for Saves {
    type Stage = Crowd;

    fn stage(entities: usize) -> Crowd {
        grouped(entities)
    }

    fn empty() -> Crowd {
        crowd(0)
    }

    fn save(crowd: &mut Crowd) -> Vec<u8> {
        // Room for the whole save spares it the copies of a growing buffer.
        let mut bytes = Vec::with_capacity(80 * crowd.members.len());
        encode(&crowd.world, &mut bytes);
        bytes
    }

    fn load(crowd: &mut Crowd, bytes: &[u8]) {
        crowd.world = decode(bytes);
    }
}
