       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYB220.
      *----------------------------------------------------------
      * RECOVER ADVANCES AND LOAN INSTALMENTS FROM MILK PAY, IN
      * THE ORDER ADVANCE, FODDER, TANK.  A MEMBER IS ALWAYS LEFT
      * SOMETHING TO LIVE ON.
      *----------------------------------------------------------
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT PAY-FILE ASSIGN TO PAYFILE FILE STATUS PAY-FS.
           SELECT LN-FILE ASSIGN TO DYLOAN
               ORGANIZATION INDEXED ACCESS RANDOM
               RECORD KEY LN-KEY FILE STATUS LN-FS.
       DATA DIVISION.
       FILE SECTION.
       FD  PAY-FILE.
       COPY DYPAYR.
       FD  LN-FILE.
       COPY DYLOAN.
       WORKING-STORAGE SECTION.
       01  PAY-FS                  PIC XX.
       01  LN-FS                   PIC XX.
       01  WS-ORDER                PIC X(3) VALUE 'AFT'.
       01  WS-T                    PIC S9(4) COMP.
       01  WS-SPARE                PIC S9(7)V99 COMP-3.
       01  WS-INT                  PIC S9(5)V99 COMP-3.
       01  WS-WANTED               PIC S9(7)V99 COMP-3.
       01  WS-TAKEN                PIC S9(7)V99 COMP-3.
       COPY DYCTLC.
       COPY DYERRW.
       PROCEDURE DIVISION.
       0000-MAIN.
           ACCEPT CTL-CARD FROM SYSIN
           OPEN I-O PAY-FILE LN-FILE
           READ PAY-FILE
           PERFORM UNTIL PAY-FS NOT = '00'
               PERFORM 1000-SPARE-PAY
               PERFORM 2000-ONE-LOAN
                   VARYING WS-T FROM 1 BY 1 UNTIL WS-T > 3
               REWRITE PAY-REC
               READ PAY-FILE
           END-PERFORM
           CLOSE PAY-FILE LN-FILE
           GOBACK.
       1000-SPARE-PAY.
           EVALUATE TRUE
               WHEN PAY-HELD OR PAY-NET <= 500
                   MOVE 0 TO WS-SPARE
               WHEN PAY-NET < 2000
                   SUBTRACT 500 FROM PAY-NET GIVING WS-SPARE
               WHEN OTHER
                   COMPUTE WS-SPARE ROUNDED = PAY-NET * 0.7
           END-EVALUATE.
       2000-ONE-LOAN.
           MOVE PAY-MEMBER TO LN-MEMBER
           MOVE WS-ORDER(WS-T:1) TO LN-TYPE
           READ LN-FILE
           IF LN-FS = '00' AND NOT LN-CLEARED
               PERFORM 2100-ACCRUE
               PERFORM 2200-AMOUNT-DUE
               PERFORM 2300-RECOVER
               PERFORM 2400-STANDING
               PERFORM 2500-SAVE-LOAN
           END-IF.
       2100-ACCRUE.
           COMPUTE WS-INT ROUNDED = LN-BAL * LN-RATE / 1200
           IF LN-DEFAULT
               COMPUTE WS-INT ROUNDED = WS-INT + LN-ARREARS * 0.01
           END-IF
           IF WS-INT >= 0.50
               ADD WS-INT TO LN-BAL
           END-IF.
      * FODDER LOANS REST FROM DECEMBER TO FEBRUARY.
       2200-AMOUNT-DUE.
           EVALUATE TRUE
               WHEN LN-ADVANCE
                   MOVE LN-BAL TO WS-WANTED
               WHEN LN-FODDER AND (CTL-MONTH = 12 OR CTL-MONTH < 3)
                   MOVE LN-ARREARS TO WS-WANTED
               WHEN OTHER
                   ADD LN-INSTAL LN-ARREARS GIVING WS-WANTED
           END-EVALUATE
           IF WS-WANTED + 10 > LN-BAL
               MOVE LN-BAL TO WS-WANTED
           END-IF.
       2300-RECOVER.
           IF WS-WANTED > WS-SPARE
               MOVE WS-SPARE TO WS-TAKEN
               SUBTRACT WS-SPARE FROM WS-WANTED GIVING LN-ARREARS
               ADD 1 TO LN-MISSED
           ELSE
               MOVE WS-WANTED TO WS-TAKEN
               MOVE 0 TO LN-ARREARS LN-MISSED
           END-IF
           SUBTRACT WS-TAKEN FROM LN-BAL WS-SPARE PAY-NET
           ADD WS-TAKEN TO PAY-LOAN.
       2400-STANDING.
           EVALUATE TRUE
               WHEN LN-BAL <= 0
                   SET LN-CLEARED TO TRUE
               WHEN LN-MISSED > 2
               WHEN LN-ARREARS > LN-PRINCIPAL / 4
                   SET LN-DEFAULT TO TRUE
                   DISPLAY 'DY221W IN DEFAULT ' LN-KEY
               WHEN LN-MISSED = 0
                   SET LN-RUNNING TO TRUE
           END-EVALUATE.
       2500-SAVE-LOAN.
           IF CTL-LIVE
               IF LN-CLEARED
                   DELETE LN-FILE
               ELSE
                   REWRITE LN-REC
               END-IF
               IF LN-FS NOT = '00'
                   MOVE 'DY222F UPDATE LOAN' TO ERR-TEXT
                   MOVE LN-FS TO ERR-STATUS
                   CALL 'DYS990' USING ERR-AREA
               END-IF
           END-IF.
