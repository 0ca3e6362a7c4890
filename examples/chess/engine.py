"""A deliberately weak engine: it rates each legal move by itself, and never looks ahead."""

import random

import chess

CAPTURE = 0.3
CAUTION = 0.0
RESCUE = 0.0
WHIM = 2.0

VALUES = {chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9}


def worth(board: chess.Board, square: chess.Square) -> int:
    return VALUES.get(board.piece_type_at(square) or 0, 0)


def rate(board: chess.Board, move: chess.Move) -> float:
    enemy, mover = not board.turn, worth(board, move.from_square)
    return (
        CAPTURE * worth(board, move.to_square)
        - CAUTION * mover * board.is_attacked_by(enemy, move.to_square)
        + RESCUE * mover * board.is_attacked_by(enemy, move.from_square)
    )


def choose(board: chess.Board, rng: random.Random) -> chess.Move:
    return max(board.legal_moves, key=lambda move: rate(board, move) + WHIM * rng.random())
