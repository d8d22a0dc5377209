       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYS910.
      *----------------------------------------------------------
      * CHECK DIGITS OF MEMBER NUMBERS, BANK ACCOUNTS AND SAMPLE
      * BOTTLES.  CHK-RC IS
      *   0 GOOD             1 WRONG FORM
      *   2 WRONG DIGIT      3 NEVER ISSUED      9 BAD CALL
      *----------------------------------------------------------
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  WS-DIGITS.
           05  WS-DIGIT            PIC 9 OCCURS 14.
       01  WS-I                    PIC S9(4) COMP.
       01  WS-WANTED               PIC S9(4) COMP.
       01  WS-SUM                  PIC S9(4) COMP.
       01  WS-CHECK                PIC 99.
       01  WS-RACK                 PIC 99.
       LINKAGE SECTION.
       COPY DYCHKP.
       PROCEDURE DIVISION USING CHK-PARMS.
       0000-MAIN.
           PERFORM 1000-EXPECTED-LENGTH
           IF CHK-OK
               PERFORM 1100-TAKE-DIGITS
           END-IF
           EVALUATE TRUE
               WHEN NOT CHK-OK
                   CONTINUE
               WHEN CHK-MEMBER
                   PERFORM 2000-MEMBER-DIGIT
                   PERFORM 2100-MEMBER-RANGE
               WHEN CHK-BANK
                   PERFORM 3000-BANK-DIGIT
               WHEN OTHER
                   PERFORM 4000-BOTTLE-RACK
           END-EVALUATE
           GOBACK.
       1000-EXPECTED-LENGTH.
           MOVE 0 TO CHK-RC
           EVALUATE TRUE
               WHEN CHK-MEMBER
                   MOVE 6 TO WS-WANTED
               WHEN CHK-BANK
                   MOVE 14 TO WS-WANTED
               WHEN CHK-BOTTLE
                   MOVE 9 TO WS-WANTED
               WHEN OTHER
                   MOVE 9 TO CHK-RC
           END-EVALUATE.
       1100-TAKE-DIGITS.
           MOVE 0 TO WS-I
           INSPECT CHK-TEXT TALLYING WS-I
               FOR CHARACTERS BEFORE INITIAL SPACE
           IF WS-I NOT = WS-WANTED
               MOVE 1 TO CHK-RC
           ELSE
               IF CHK-TEXT(1:WS-I) IS NUMERIC
                   MOVE CHK-TEXT TO WS-DIGITS
               ELSE
                   MOVE 1 TO CHK-RC
               END-IF
           END-IF.
       2000-MEMBER-DIGIT.
           MOVE 0 TO WS-SUM
           PERFORM VARYING WS-I FROM 1 BY 1 UNTIL WS-I > 5
               COMPUTE WS-SUM = WS-SUM + WS-DIGIT(WS-I) * (7 - WS-I)
           END-PERFORM
           COMPUTE WS-CHECK = FUNCTION MOD(WS-SUM, 11)
           IF WS-CHECK NOT = WS-DIGIT(6)
               MOVE 2 TO CHK-RC
           END-IF.
      * THE FIRST DIGIT IS THE DEPOT.  DEPOT 7 NEVER OPENED, AND
      * DEPOT 4 CLOSED WITH ITS NUMBERS HALF USED.
       2100-MEMBER-RANGE.
           IF WS-DIGIT(1) = 0 OR WS-DIGIT(1) = 7
               MOVE 3 TO CHK-RC
           END-IF
           IF WS-DIGIT(1) = 4 AND WS-DIGIT(2) > 5
               MOVE 3 TO CHK-RC
           END-IF.
       3000-BANK-DIGIT.
           MOVE 0 TO WS-SUM
           PERFORM 3100-BANK-WEIGHT
               VARYING WS-I FROM 1 BY 1 UNTIL WS-I > 14
           IF WS-SUM = 0
               MOVE 3 TO CHK-RC
           ELSE
               IF FUNCTION MOD(WS-SUM, 10) NOT = 0
                   MOVE 2 TO CHK-RC
               END-IF
           END-IF.
       3100-BANK-WEIGHT.
           EVALUATE FUNCTION MOD(WS-I, 3)
               WHEN 1
                   COMPUTE WS-SUM = WS-SUM + WS-DIGIT(WS-I) * 7
               WHEN 2
                   COMPUTE WS-SUM = WS-SUM + WS-DIGIT(WS-I) * 3
               WHEN OTHER
                   ADD WS-DIGIT(WS-I) TO WS-SUM
           END-EVALUATE.
      * A RACK HOLDS 60 BOTTLES.
       4000-BOTTLE-RACK.
           COMPUTE WS-RACK = WS-DIGIT(7) * 10 + WS-DIGIT(8)
           IF WS-RACK = 0 OR WS-RACK > 60
               MOVE 3 TO CHK-RC
           ELSE
               COMPUTE WS-CHECK = FUNCTION MOD(WS-RACK, 7)
               IF WS-CHECK NOT = WS-DIGIT(9)
                   MOVE 2 TO CHK-RC
               END-IF
           END-IF.
