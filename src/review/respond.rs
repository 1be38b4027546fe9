//! Answers a reply in a finding's thread. A model concedes only with a quotation that code finds, and for a blocker a
//! second verifier, who sees nothing that anyone wrote about the change, can be asked to agree.

use minijinja::context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answers::{Evidence, Verdict, VerdictAnswer};
use super::ask::{self, Unanswered};
use super::briefing::RelatedCode;
use super::candidate::{FindingText, bounded_body};
use super::code_ids::CodeIds;
use super::input::Input;
use super::prompts::{self, fence, quote_lines};
use super::session::Session;
use super::stage_runner::Request;
use crate::agent::{Answer, AnswerTool};
use crate::domain::text::{digest, one_line, shorten};
use crate::domain::{Context, DiscussionComment, Finding, Location, Side, Stage};

const ROLE: &str = "responder";
const MAX_EARLIER_REPLIES: usize = 8;
const MAX_EARLIER_REPLY_BYTES: usize = 1500;
const NO_EVIDENCE: &str = "`evidence` does not quote code that is in that file now. A comment or a removed line does not \
                           count. Copy the code that defeats the finding exactly, or hold the finding.";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct ReplyAnswer {
    #[serde(default)]
    answer: String,
    stance: Stance,
    /// Only if you concede.
    evidence: Option<Evidence>,
}

impl Answer for ReplyAnswer {
    const TOOL: &str = "submit_reply";
    const DESCRIPTION: &str = "Ends the assignment with your reply.";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Stance {
    Holds,
    Concedes,
    None,
}

pub struct Objection<'a> {
    pub finding: &'a Finding,
    /// The earlier replies, oldest first.
    pub thread: &'a [DiscussionComment],
    pub author: &'a str,
    pub text: &'a str,
    pub mentions_app: bool,
    /// Whether a concession goes to a second verifier.
    pub needs_second_opinion: bool,
}

pub enum Response {
    NoAnswerNeeded,
    Holds(String),
    /// The model conceded, but the code that it quoted is not there. Its words are of no use.
    Unsupported,
    Concedes(Box<Concession>),
}

pub struct Concession {
    pub answer: String,
    pub evidence: Location,
    /// A digest of the definitions around the finding and the evidence. Absent if the finding's code is gone.
    pub definitions: Option<String>,
    pub second_opinion: Option<SecondOpinion>,
}

pub enum SecondOpinion {
    Agrees,
    /// With the verifier's reason.
    Disagrees(String),
    /// With the reason why the verifier gave no verdict.
    Failed(String),
}

pub async fn respond(input: Input<'_>, objection: Objection<'_>) -> Result<Response, Unanswered> {
    let session = ask::open_session(&input, AnswerTool::of::<ReplyAnswer>()).await?;
    let Some(answer) = ask_responder(&session, &objection).await? else {
        return Err(Unanswered::of(&session, ROLE));
    };
    let text = bounded_body(&answer.answer);
    match answer.stance {
        Stance::None => return Ok(Response::NoAnswerNeeded),
        Stance::Holds => return Ok(Response::Holds(text)),
        Stance::Concedes => {}
    }
    let Some(evidence) = locate_evidence(&session, &answer).await else { return Ok(Response::Unsupported) };

    let finding = objection.finding;
    let has_code = input.ledger.open_entry(&finding.id).is_some_and(|entry| entry.code.is_some());
    let definitions = if has_code {
        CodeIds::new(&session).of_definitions(&finding.location, &evidence).await
    } else {
        None
    };
    let mut second_opinion = None;
    if objection.needs_second_opinion && definitions.is_some() {
        let code_only = Input { context: Context::default(), ..input };
        let tools = vec![AnswerTool::of::<VerdictAnswer>()];
        let session = Session::open(&code_only, session.prepared, RelatedCode::default(), tools).await?;
        second_opinion = Some(ask_second_verifier(&session, finding, &evidence).await?);
    }
    Ok(Response::Concedes(Concession { answer: text, evidence, definitions, second_opinion }.into()))
}

async fn ask_responder(
    session: &Session,
    objection: &Objection<'_>,
) -> Result<Option<ReplyAnswer>, Unanswered> {
    let Objection { finding, thread, author, text, mentions_app, .. } = objection;
    let comment = |author: &str, body: &str| format!("From {}:\n{}", one_line(author), quote_lines(body));
    let latest = thread.iter().skip(thread.len().saturating_sub(MAX_EARLIER_REPLIES));
    let earlier: String =
        latest.map(|it| comment(&it.author, &shorten(&it.body, MAX_EARLIER_REPLY_BYTES))).collect();
    let claim = format!(
        "{}The verifier's reason:\n{}",
        FindingText::from(*finding).in_full(),
        quote_lines(&finding.verification)
    );
    let text = prompts::RESPONDER.fill(context! {
        finding => fence(&claim),
        thread => fence(&earlier),
        reply => fence(&comment(author, text)),
        is_mention => *mentions_app,
    });
    let check = async |answer: ReplyAnswer| match answer.stance {
        Stance::Concedes if locate_evidence(session, &answer).await.is_none() => Some(NO_EVIDENCE.to_owned()),
        _ => None,
    };
    let briefings = ask::briefings(session, &text);
    let key = format!("{ROLE}/{}", session.patch_id);
    let request = Request { stage: Stage::Agents, label: ROLE.to_owned(), key, text };
    Ok(session.judge.ask_first_fit(&briefings, request, check).await?.pop())
}

/// Only code that is there now counts: neither removed lines nor comments.
async fn locate_evidence(session: &Session, answer: &ReplyAnswer) -> Option<Location> {
    let Evidence { path, start_line, quote } = answer.evidence.as_ref()?;
    let location = session.locate(path, quote, *start_line).await.filter(|it| it.side == Side::New)?;
    CodeIds::new(session).of(&location).await.map(|_| location)
}

async fn ask_second_verifier(
    session: &Session,
    finding: &Finding,
    evidence: &Location,
) -> Result<SecondOpinion, Unanswered> {
    let text = prompts::SECOND_VERIFIER.fill(context! {
        claim => fence(&FindingText::from(finding).in_full()),
        evidence => fence(&format!("{}:{}\n{}", evidence.path, evidence.lines, quote_lines(&evidence.quote))),
    });
    let briefings = ask::briefings(session, &text);
    let key = format!("second-verifier/{}", digest([&text, &session.patch_id]));
    let request = Request { stage: Stage::Verifier, label: "verifier".to_owned(), key, text };
    let answer = session.judge.ask_first_fit(&briefings, request, async |_: VerdictAnswer| None).await?.pop();
    Ok(match answer {
        Some(answer) if answer.verdict == Verdict::Rejected => SecondOpinion::Agrees,
        Some(answer) => SecondOpinion::Disagrees(bounded_body(&answer.reason)),
        None => SecondOpinion::Failed(Unanswered::of(session, "verifier").to_string()),
    })
}
