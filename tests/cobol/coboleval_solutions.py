"""Model-written solutions to COBOLEval tasks, by task number. Together they cover every type of result."""

import textwrap


def solution(data, procedure):
    """A continuation of the prompt, in fixed format."""
    statements = textwrap.indent(textwrap.dedent(procedure).strip() + "\nGOBACK.", " " * 4)
    return textwrap.indent("\n".join([*data, "PROCEDURE DIVISION.", statements]), " " * 7) + "\n"


INDEXES = ["01 I PIC 9(4).", "01 J PIC 9(4)."]

SOLUTIONS = {
    0: solution(
        [*INDEXES, "01 GAP PIC S9(6)V9(6)."],
        """
        MOVE 0 TO RESULT
        PERFORM VARYING I FROM 1 BY 1 UNTIL I > 5
            AFTER J FROM 1 BY 1 UNTIL J > 5
            COMPUTE GAP = L-NUMBERS(I) - L-NUMBERS(J)
            IF I NOT = J AND GAP >= 0 AND GAP < L-THRESHOLD
                MOVE 1 TO RESULT
            END-IF
        END-PERFORM
        """,
    ),
    2: solution(["01 WHOLE PIC 9(9)."], "MOVE L-NUMBER TO WHOLE\nCOMPUTE RESULT = L-NUMBER - WHOLE"),
    3: solution(
        ["01 BALANCE PIC S9(12) VALUE 0."],
        """
        PERFORM VARYING NI FROM 1 BY 1 UNTIL NI > 8
            ADD L-OPERATIONS(NI) TO BALANCE
            IF BALANCE < 0 MOVE 1 TO RESULT END-IF
        END-PERFORM
        """,
    ),
    9: solution(
        INDEXES,
        """
        MOVE L-NUMBERS(1) TO RESULT(1)
        PERFORM VARYING I FROM 2 BY 1 UNTIL I > 4
            COMPUTE RESULT(I) = FUNCTION MAX(RESULT(I - 1) L-NUMBERS(I))
        END-PERFORM
        """,
    ),
    11: solution(
        INDEXES,
        """
        PERFORM VARYING I FROM 1 BY 1 UNTIL L-A(I:1) = SPACE
            IF L-A(I:1) = L-B(I:1)
                MOVE "0" TO RESULT(I:1)
            ELSE
                MOVE "1" TO RESULT(I:1)
            END-IF
        END-PERFORM
        """,
    ),
    13: solution(
        ["01 REST PIC S9(10)."],
        """
        PERFORM UNTIL L-B = 0
            COMPUTE REST = FUNCTION MOD(L-A L-B)
            MOVE L-B TO L-A
            MOVE REST TO L-B
        END-PERFORM
        MOVE L-A TO RESULT
        """,
    ),
    14: solution(
        INDEXES,
        """
        PERFORM VARYING I FROM 1 BY 1 UNTIL L-STRING(I:) = SPACES
            MOVE L-STRING(1:I) TO RESULT(I)
        END-PERFORM
        """,
    ),
    21: solution(
        [*INDEXES, "01 LEAST PIC S9(6)V9(6).", "01 MOST PIC S9(6)V9(6)."],
        """
        MOVE L-NUMBERS(1) TO LEAST MOST
        PERFORM VARYING I FROM 2 BY 1 UNTIL I > 5
            IF L-NUMBERS(I) < LEAST MOVE L-NUMBERS(I) TO LEAST END-IF
            IF L-NUMBERS(I) > MOST MOVE L-NUMBERS(I) TO MOST END-IF
        END-PERFORM
        PERFORM VARYING I FROM 1 BY 1 UNTIL I > 5
            COMPUTE RESULT(I) = (L-NUMBERS(I) - LEAST) / (MOST - LEAST)
        END-PERFORM
        """,
    ),
    23: solution(
        [],
        """
        IF L-STRING NOT = SPACES
            MOVE FUNCTION LENGTH(FUNCTION TRIM(L-STRING)) TO RESULT
        END-IF
        """,
    ),
    27: solution(
        INDEXES,
        """
        MOVE FUNCTION UPPER-CASE(L-STRING) TO RESULT
        PERFORM VARYING I FROM 1 BY 1 UNTIL I > 100
            IF RESULT(I:1) = L-STRING(I:1)
                MOVE FUNCTION LOWER-CASE(L-STRING(I:1)) TO RESULT(I:1)
            END-IF
        END-PERFORM
        """,
    ),
    30: solution(
        INDEXES,
        """
        PERFORM VARYING I FROM 1 BY 1 UNTIL I > 5
            IF L-L(I) > 0
                ADD 1 TO J
                MOVE L-L(I) TO RESULT(J)
            END-IF
        END-PERFORM
        """,
    ),
    45: solution([], "COMPUTE RESULT = L-A * L-H / 2"),
    48: solution(
        [],
        """
        IF FUNCTION TRIM(L-TEXT) =
            FUNCTION TRIM(FUNCTION REVERSE(L-TEXT))
            MOVE 1 TO RESULT
        END-IF
        """,
    ),
    60: solution([], "COMPUTE RESULT = L-N * (L-N + 1) / 2"),
    # The result of this one can be negative.
    102: solution(
        [],
        """
        COMPUTE RESULT = L-Y - FUNCTION MOD(L-Y 2)
        IF RESULT < L-X MOVE -1 TO RESULT END-IF
        """,
    ),
}
