use jiff::Timestamp;
use model::census::Census;
#[derive(serde::Serialize)]
pub struct Shown<'a> { pid: u32, time: Timestamp, #[serde(flatten)] census: &'a Census }
impl<'a> Shown<'a> { pub fn new(pid: u32, time: Timestamp, census: &'a Census) -> Self { Self { pid, time, census } } }
