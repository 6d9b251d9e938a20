//! Joins a task's processors. Types are checked once, as they are joined, and never for a record.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::{Context, Origin, Processor, Scope, Setup, Timer};
use crate::{Item, Record, Result};

pub(super) trait Inlet<K, V> {
    fn accept(&self, record: Record<K, V>, scope: &mut Scope) -> Result<()>;
}

#[derive(Clone)]
pub(super) struct Child<K, V> {
    pub(super) name: Rc<str>,
    pub(super) inlet: Rc<dyn Inlet<K, V>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Hook {
    Punctuate(Timer, i64),
    Advance(i64),
    Flush,
}

pub(crate) trait Hooks {
    fn call(&self, hook: Hook, scope: &mut Scope) -> Result<()>;
}

pub(crate) enum Made {
    Source(Box<dyn Origin>),
    /// With a [`Child`] for its parents.
    Step(Rc<dyn Hooks>, Box<dyn Any>),
}

/// Makes a node from its name and its children.
pub(crate) type Make = Arc<dyn Fn(&mut Setup<'_>, &str, &[&dyn Any]) -> Result<Made> + Send + Sync>;

struct Node<K, V, P: Processor<K, V>> {
    name: Rc<str>,
    /// A topology has no circles, so no call comes back to its own node.
    processor: RefCell<P>,
    children: Vec<Child<P::Key, P::Value>>,
}

pub(super) fn typed<K: Item, V: Item>(children: &[&dyn Any]) -> Vec<Child<K, V>> {
    let each =
        |child: &&dyn Any| child.downcast_ref::<Child<K, V>>().expect("a stream's types").clone();
    children.iter().map(each).collect()
}

pub(crate) fn processor<K: Item, V: Item, P: Processor<K, V>>(
    make: impl Fn(&mut Setup<'_>) -> Result<P> + Send + Sync + 'static,
) -> Make {
    Arc::new(move |setup, name, children| {
        let (name, processor) = (Rc::<str>::from(name), make(setup)?.into());
        let node = Rc::new(Node { name: name.clone(), processor, children: typed(children) });
        Ok(Made::Step(node.clone(), Box::new(Child::<K, V> { name, inlet: node })))
    })
}

impl<K, V, P: Processor<K, V>> Inlet<K, V> for Node<K, V, P> {
    fn accept(&self, record: Record<K, V>, scope: &mut Scope) -> Result<()> {
        let cx = &mut Context { scope, children: &self.children };
        self.processor.borrow_mut().process(record, cx).map_err(|it| it.at_node(&self.name))
    }
}

impl<K, V, P: Processor<K, V>> Hooks for Node<K, V, P> {
    fn call(&self, hook: Hook, scope: &mut Scope) -> Result<()> {
        let (mut processor, cx) =
            (self.processor.borrow_mut(), &mut Context { scope, children: &self.children });
        let outcome = match hook {
            Hook::Punctuate(timer, now) => processor.punctuate(timer, now, cx),
            Hook::Advance(time) => processor.advance(time, cx),
            Hook::Flush => processor.flush(cx),
        };
        outcome.map_err(|it| it.at_node(&self.name))
    }
}
