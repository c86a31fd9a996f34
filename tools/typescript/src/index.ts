/** A client for Carrel's sessions. docs/typescript.md is its manual. */
/// <reference lib="esnext.disposable" preserve="true" />

export {Agent, connect} from "./agent.js";
export type {About, Budget, ForkOptions, Forks, PromoteOptions} from "./agent.js";
export type {
    Answer, Answered, Answers, AnswerStatus, Each, Question, Schema, Unanswered, ValueOf,
} from "./answers.js";
export {BadRequest, CarrelError, Gone, NoAnswer, PageError, PartialList} from "./errors.js";
export {Page} from "./page.js";
export type {Direction, Point, VerbOptions} from "./page.js";
export type {CallOptions, Duration} from "./rpc.js";
export {attach, run, Session, sessions} from "./session.js";
export type {Completed, ExecOptions, RunOptions, SessionInfo} from "./session.js";
export type {Spec} from "./supervisor.js";
export type {Handle, Target} from "./targets.js";
export {Download, Node, Outcome, Shown, Tab, View} from "./views.js";
export type {Query} from "./views.js";
export type {AnswerFailure, PageFailure, Role, State} from "./words.js";
