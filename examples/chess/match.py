"""Play engine.py against a fixed opponent, and print its win rate. A draw counts as half a win.

The games come from AR_SEED, so the rate is noisy, and no game can be learnt by heart.
"""

import os
import random
import sys

import chess
import engine

GAMES = 20
PLIES = 50
"""After this many half-moves, the side with more material wins."""
VALUES = {chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9}


def opponent(board: chess.Board, rng: random.Random) -> chess.Move:
    """Takes the most valuable piece that it can, and otherwise moves at random."""

    def greed(move: chess.Move) -> float:
        return VALUES.get(board.piece_type_at(move.to_square) or 0, 0) + rng.random()

    return max(board.legal_moves, key=greed)


def material(board: chess.Board, side: chess.Color) -> int:
    return sum(value * len(board.pieces(piece, side)) for piece, value in VALUES.items())


def play(side: chess.Color, seed: float) -> float:
    board, ours, theirs = chess.Board(), random.Random(seed), random.Random(seed + 1)
    while board.ply() < PLIES and any(board.legal_moves):
        move = engine.choose(board.copy(stack=False), ours) if board.turn == side else opponent(board, theirs)
        if not board.is_legal(move):
            sys.exit(f"The move {move} is illegal in {board.fen()}")
        board.push(move)
    if board.is_checkmate():
        return float(board.turn != side)
    lead = 0 if board.is_stalemate() else material(board, side) - material(board, not side)
    return 0.5 if lead == 0 else float(lead > 0)


if __name__ == "__main__":
    seeds = random.Random(os.environ.get("AR_SEED"))
    print(f"win_rate: {sum(play(game % 2 == 0, seeds.random()) for game in range(GAMES)) / GAMES}")
