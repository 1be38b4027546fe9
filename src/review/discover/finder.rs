//! The shared state of one discovery. `pass`, `sweep` and `assignment` add its methods.

use crate::review::history::History;
use crate::review::session::Session;
use crate::review::work::Work;

pub struct Finder<'a> {
    pub session: &'a Session,
    pub work: &'a Work,
    pub history: &'a History,
}
