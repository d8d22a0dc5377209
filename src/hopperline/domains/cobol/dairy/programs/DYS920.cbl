       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYS920.
      *----------------------------------------------------------
      * HYGIENE BANDS.  FROM THE MONTH'S CELL COUNT AND BACTERIA
      * COUNT, GIVES THE GRADE AND THE PENCE PER LITRE TO ADD.
      * 04/06  BAND 1 FOR CELLS TIGHTENED FROM 250 TO 200.
      * 04/15  TOP GRADE BONUS.
      * 10/18  THE TWO PENALTIES TOGETHER STOP AT 12 PENCE.
      *----------------------------------------------------------
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  WS-CELL-VALUES.
           05  FILLER              PIC X(9) VALUE '02001+050'.
           05  FILLER              PIC X(9) VALUE '02502+000'.
           05  FILLER              PIC X(9) VALUE '03003-050'.
           05  FILLER              PIC X(9) VALUE '04004-200'.
       01  WS-CELL-TABLE REDEFINES WS-CELL-VALUES.
           05  WS-CELL OCCURS 4 INDEXED BY CX.
               10  WS-CELL-TOP     PIC 9(4).
               10  WS-CELL-BAND    PIC 9.
               10  WS-CELL-PPL     PIC S9V99 SIGN LEADING SEPARATE.
       01  WS-SCC-PPL              PIC S99V999 COMP-3.
       01  WS-BAC-PPL              PIC S99V999 COMP-3.
       01  WS-WORST                PIC 9.
       01  WS-EXCESS               PIC 9(3).
       LINKAGE SECTION.
       COPY DYBNDP.
       PROCEDURE DIVISION USING BND-PARMS.
       0000-MAIN.
           IF BND-SCC = 0 AND BND-BACTO = 0
               MOVE '?' TO BND-GRADE
               MOVE 0 TO BND-PPL
           ELSE
               PERFORM 1000-CELL-BAND
               PERFORM 2000-BACTO-BAND
               PERFORM 2100-BACTO-PRICE
               PERFORM 3000-GRADE
               PERFORM 4000-CONTRACT-TERMS
               PERFORM 5000-COMBINE
           END-IF
           GOBACK.
       1000-CELL-BAND.
           SET CX TO 1
           SEARCH WS-CELL
               AT END
                   MOVE 5 TO BND-SCC-BAND
                   PERFORM 1100-CELL-EXCESS
               WHEN BND-SCC <= WS-CELL-TOP(CX)
                   MOVE WS-CELL-BAND(CX) TO BND-SCC-BAND
                   MOVE WS-CELL-PPL(CX) TO WS-SCC-PPL
           END-SEARCH.
      * A FURTHER HALF PENNY FOR EACH FULL 50 OVER THE LAST BAND.
       1100-CELL-EXCESS.
           COMPUTE WS-EXCESS = (BND-SCC - 400) / 50
           IF WS-EXCESS > 8
               MOVE -10 TO WS-SCC-PPL
           ELSE
               COMPUTE WS-SCC-PPL = -4 - WS-EXCESS * 0.5
           END-IF.
       2000-BACTO-BAND.
           EVALUATE BND-BACTO
               WHEN 0 THRU 30
                   MOVE 1 TO BND-BAC-BAND
               WHEN 31 THRU 50
                   MOVE 2 TO BND-BAC-BAND
               WHEN 51 THRU 100
                   MOVE 3 TO BND-BAC-BAND
               WHEN 101 THRU 250
                   MOVE 4 TO BND-BAC-BAND
               WHEN OTHER
                   MOVE 5 TO BND-BAC-BAND
           END-EVALUATE.
       2100-BACTO-PRICE.
           IF BND-BAC-BAND = 1
               MOVE 0.3 TO WS-BAC-PPL
           ELSE
               COMPUTE WS-BAC-PPL = (2 - BND-BAC-BAND) * 1.25
           END-IF
           IF BND-BACTO > 500
               SUBTRACT 3 FROM WS-BAC-PPL
           END-IF.
       3000-GRADE.
           MOVE FUNCTION MAX(BND-SCC-BAND BND-BAC-BAND) TO WS-WORST
           EVALUATE TRUE
               WHEN WS-WORST = 1
                   MOVE 'A' TO BND-GRADE
               WHEN WS-WORST = 2
                   MOVE 'B' TO BND-GRADE
               WHEN BND-SCC-BAND + BND-BAC-BAND < 8
                   MOVE 'C' TO BND-GRADE
               WHEN OTHER
                   MOVE 'U' TO BND-GRADE
           END-EVALUATE.
      * CELLS COST CHEESE YIELD.  BACTERIA COST SHELF LIFE.
       4000-CONTRACT-TERMS.
           IF BND-CONTRACT = 'M' AND WS-SCC-PPL < 0
               MULTIPLY 1.25 BY WS-SCC-PPL ROUNDED
           END-IF
           IF BND-CONTRACT = 'L' AND BND-BAC-BAND > 3
               SUBTRACT 0.75 FROM WS-BAC-PPL
           END-IF.
       5000-COMBINE.
           ADD WS-SCC-PPL WS-BAC-PPL GIVING BND-PPL
           IF BND-GRADE = 'A' AND BND-SCC < 150
               ADD 0.2 TO BND-PPL
           END-IF
           IF BND-PPL < -12
               MOVE -12 TO BND-PPL
               MOVE 'U' TO BND-GRADE
           END-IF.
