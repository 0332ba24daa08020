//! Options, results, boxes, arrays and tuples change as their content does.

use super::scalars::{apply_bytes_change, write_bytes_change};
use super::{ChangeCodec, ChangeReader, ChangeWriter, ValueReader, ValueWriter};
use crate::rewind::{Inside, Via};

impl<T: Clone + 'static, V: Via<T>, Rest> ChangeCodec<Option<T>> for Inside<(V, Rest)> {
    #[inline]
    fn write_change(recorded: &mut Option<T>, new: &Option<T>, out: &mut ChangeWriter) {
        if recorded.is_some() != new.is_some() {
            return out.replace(
                recorded,
                new,
                <Self as ChangeCodec<_>>::write_whole,
                <Self as ChangeCodec<_>>::read_whole,
            );
        }
        out.not_replaced();
        if let (Some(recorded), Some(new)) = (recorded, new) {
            V::write_change(recorded, new, out);
        }
    }

    #[inline]
    fn apply_change(value: &mut Option<T>, input: &mut ChangeReader<'_>) {
        // If the variant was replaced, the content took no places.
        if let Some(mut side) = input.side() {
            *value = <Self as ChangeCodec<_>>::read_whole(&mut side);
        } else if let Some(value) = value {
            V::apply_change(value, input);
        }
    }

    fn write_whole(value: &Option<T>, out: &mut ValueWriter) {
        out.count(value.is_some().into());
        if let Some(value) = value {
            V::write_whole(value, out);
        }
    }

    fn read_whole(input: &mut ValueReader<'_>) -> Option<T> {
        if input.count() == 0 {
            None
        } else {
            Some(V::read_whole(input))
        }
    }
}

impl<T, E, V, ErrVia> ChangeCodec<Result<T, E>> for Inside<(V, ErrVia)>
where
    T: Clone + 'static,
    E: Clone + 'static,
    V: Via<T>,
    ErrVia: Via<E>,
{
    fn write_change(recorded: &mut Result<T, E>, new: &Result<T, E>, out: &mut ChangeWriter) {
        match (recorded, new) {
            (Ok(recorded), Ok(new)) => {
                out.not_replaced();
                V::write_change(recorded, new, out);
            }
            (Err(recorded), Err(new)) => {
                out.not_replaced();
                ErrVia::write_change(recorded, new, out);
            }
            (recorded, new) => out.replace(
                recorded,
                new,
                <Self as ChangeCodec<_>>::write_whole,
                <Self as ChangeCodec<_>>::read_whole,
            ),
        }
    }

    fn apply_change(value: &mut Result<T, E>, input: &mut ChangeReader<'_>) {
        match (input.side(), value) {
            (Some(mut side), value) => *value = <Self as ChangeCodec<_>>::read_whole(&mut side),
            (None, Ok(value)) => V::apply_change(value, input),
            (None, Err(error)) => ErrVia::apply_change(error, input),
        }
    }

    fn write_whole(value: &Result<T, E>, out: &mut ValueWriter) {
        out.count(value.is_err().into());
        match value {
            Ok(value) => V::write_whole(value, out),
            Err(error) => ErrVia::write_whole(error, out),
        }
    }

    fn read_whole(input: &mut ValueReader<'_>) -> Result<T, E> {
        if input.count() == 0 {
            Ok(V::read_whole(input))
        } else {
            Err(ErrVia::read_whole(input))
        }
    }
}

impl<T: Clone + 'static, V: Via<T>, Rest> ChangeCodec<Box<T>> for Inside<(V, Rest)> {
    fn write_change(recorded: &mut Box<T>, new: &Box<T>, out: &mut ChangeWriter) {
        V::write_change(recorded, new, out);
    }

    fn apply_change(value: &mut Box<T>, input: &mut ChangeReader<'_>) {
        V::apply_change(value, input);
    }

    fn write_whole(value: &Box<T>, out: &mut ValueWriter) {
        V::write_whole(value, out);
    }

    fn read_whole(input: &mut ValueReader<'_>) -> Box<T> {
        Box::new(V::read_whole(input))
    }
}

/// The elements of an array up to this long take their places in turn. A longer array takes a level, so that a change
/// is applied without a visit to every element.
const INLINE_ELEMENTS: usize = 16;

impl<T: Clone + 'static, V: Via<T>, Rest, const N: usize> ChangeCodec<[T; N]>
    for Inside<(V, Rest)>
{
    #[inline]
    fn write_change(recorded: &mut [T; N], new: &[T; N], out: &mut ChangeWriter) {
        if let Some(plain) = V::plain() {
            return write_bytes_change((plain.bytes_mut)(recorded), (plain.bytes)(new), out);
        }
        let pairs = recorded.iter_mut().zip(new);
        if N <= INLINE_ELEMENTS {
            for (recorded, new) in pairs {
                V::write_change(recorded, new, out);
            }
            return;
        }

        out.script.open();
        for (at, (recorded, new)) in pairs.enumerate() {
            // `same` does not look at kept fields.
            if out.has_kept_elements || !V::same(recorded, new) {
                out.script.item(at as u32);
                V::write_change(recorded, new, out);
            }
        }
        out.script.close();
    }

    #[inline]
    fn apply_change(value: &mut [T; N], input: &mut ChangeReader<'_>) {
        if let Some(plain) = V::plain() {
            apply_bytes_change((plain.bytes_mut)(value), input);
        } else if N <= INLINE_ELEMENTS {
            for element in value {
                V::apply_change(element, input);
            }
        } else if let Some(level) = input.script.open() {
            while let Some(at) = input.script.next_item() {
                V::apply_change(&mut value[at as usize], input);
            }
            input.script.close(level);
        }
    }

    fn write_whole(value: &[T; N], out: &mut ValueWriter) {
        for element in value {
            V::write_whole(element, out);
        }
    }

    fn read_whole(input: &mut ValueReader<'_>) -> [T; N] {
        std::array::from_fn(|_| V::read_whole(input))
    }
}

/// A tuple takes the places of its members, in order.
macro_rules! tuple {
    ($(($at:tt $ty:ident $via:ident))*) => {
        impl<$($ty: Clone + 'static, $via: Via<$ty>),*> ChangeCodec<($($ty,)*)> for Inside<($($via,)*)> {
            #[inline]
            fn write_change(recorded: &mut ($($ty,)*), new: &($($ty,)*), out: &mut ChangeWriter) {
                $($via::write_change(&mut recorded.$at, &new.$at, out);)*
            }

            #[inline]
            fn apply_change(value: &mut ($($ty,)*), input: &mut ChangeReader<'_>) {
                $($via::apply_change(&mut value.$at, input);)*
            }

            fn write_whole(value: &($($ty,)*), out: &mut ValueWriter) {
                $($via::write_whole(&value.$at, out);)*
            }

            fn read_whole(input: &mut ValueReader<'_>) -> ($($ty,)*) {
                ($($via::read_whole(input),)*)
            }
        }
    };
}

crate::rewind::each_tuple!(tuple);
