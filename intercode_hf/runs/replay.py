"""Scores an episode by running its actions again. No saved reward or observation is trusted."""

from collections.abc import Sequence

from intercode_hf.envs.episode import Arena, Episode
from intercode_hf.errors import GoldUnavailableError, SandboxError
from intercode_hf.rewards.score import Score
from intercode_hf.runs.results import TaskResult
from intercode_hf.strategies.agent import Counts, Turn
from intercode_hf.tasks import Task
from intercode_hf.text import clip, valid_unicode

SHOWN_OBSERVATION = 2000
NO_ACTION = Score(0.0, "no action was given")


def turns_of(actions: Sequence[str]) -> list[Turn]:
    return [Turn(action=action) if action.strip() else Turn(kind="none") for action in actions]


def unscored(task: Task) -> TaskResult:
    return TaskResult(
        task_id=task.task_id,
        query=task.query,
        gold=task.gold,
        difficulty=task["difficulty"],
        group=task["group"],
    )


def replay(arena: Arena, task: Task, turns: Sequence[Turn], counts: Counts = "final") -> TaskResult:
    result = unscored(task)
    try:
        with arena.episode(task) as episode:
            arena.reference(task)
            played = [_play(episode, turn) for turn in turns]
            final = played[-1][1] if played and turns[-1].kind in ("action", "submit") else episode.score()
    except GoldUnavailableError as error:
        result.status, result.reason = "unavailable", f"{error} in the {arena.pool.kind} sandbox"
        return result
    except SandboxError as error:
        result.status, result.reason = "error", str(error)
        return result
    scores = [score for _, score in played]
    # On a tie the later turn explains the score, unless it held no action.
    best = max(reversed(scores), key=lambda score: (score.reward, score is not NO_ACTION), default=NO_ACTION)
    counted = best if counts == "best" and not episode.wrecked else final
    result.turns = [turn for turn, _ in played]
    result.reward, result.success, result.reason = counted.reward, counted.success, valid_unicode(counted.reason)
    result.differences = list(map(valid_unicode, counted.differences))
    result.best_reward = best.reward if counts == "best" else max(best.reward, final.reward)
    result.final_reward = final.reward
    result.error_rate = sum(not turn.valid for turn in result.turns) / max(len(turns), 1)
    if counted.success:
        result.solved_at_turn = [score.success for score in scores].index(True) + 1 if counts == "best" else len(turns)
    return result


def _play(episode: Episode, turn: Turn) -> tuple[Turn, Score]:
    text, valid = "", turn.kind in ("submit", "skip")
    acts = turn.kind == "action" and turn.action is not None
    if acts:
        observation = episode.act(turn.action or "")
        text, valid = clip(observation.text, SHOWN_OBSERVATION), observation.valid
    score = episode.score() if acts or turn.kind == "submit" else NO_ACTION
    return Turn(kind=turn.kind, action=turn.action, observation=text, valid=valid, reward=score.reward), score
