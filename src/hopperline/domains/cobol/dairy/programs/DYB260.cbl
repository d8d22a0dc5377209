       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYB260.
      *----------------------------------------------------------
      * SUMMARISE THE PAY RUN AS ONE GENERAL LEDGER JOURNAL.
      * DEBITS ARE POSITIVE.  THE LEDGER'S PERIOD 1 IS APRIL.
      *----------------------------------------------------------
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT PAY-FILE ASSIGN TO PAYFILE FILE STATUS PAY-FS.
           SELECT JNL-FILE ASSIGN TO JOURNAL.
       DATA DIVISION.
       FILE SECTION.
       FD  PAY-FILE.
       COPY DYPAYR.
       FD  JNL-FILE.
       01  JNL-REC.
           05  JNL-YEAR            PIC 9(4).
           05  JNL-PERIOD          PIC 99.
           05  JNL-NOMINAL         PIC 9(4).
           05  JNL-SIDE            PIC XX.
           05  JNL-AMOUNT          PIC 9(9)V99.
       WORKING-STORAGE SECTION.
       01  PAY-FS                  PIC XX.
       01  WS-NOMINAL              PIC 9(4).
       01  WS-POSTING              PIC S9(9)V99 COMP-3.
       01  WS-BALANCE              PIC S9(9)V99 COMP-3 VALUE 0.
       01  WS-LEDGER.
           05  GL-ENTRY OCCURS 10 INDEXED BY GX.
               10  GL-NOMINAL      PIC 9(4).
               10  GL-TOTAL        PIC S9(9)V99 COMP-3.
       COPY DYCTLC.
       COPY DYERRW.
       PROCEDURE DIVISION.
       0000-MAIN.
           INITIALIZE WS-LEDGER
           OPEN INPUT PAY-FILE OUTPUT JNL-FILE
           PERFORM 1000-LEDGER-PERIOD
           READ PAY-FILE
           PERFORM UNTIL PAY-FS NOT = '00'
               PERFORM 2000-MILK-COST THRU 2200-CREDITOR
               READ PAY-FILE
           END-PERFORM
           PERFORM 4000-JOURNAL-LINE
               VARYING GX FROM 1 BY 1 UNTIL GX > 10
           PERFORM 5000-BALANCE-OFF
           CLOSE PAY-FILE JNL-FILE
           GOBACK.
       1000-LEDGER-PERIOD.
           ACCEPT CTL-CARD FROM SYSIN
           IF CTL-MONTH >= 4
               MOVE CTL-YEAR TO JNL-YEAR
               COMPUTE JNL-PERIOD = CTL-MONTH - 3
           ELSE
               COMPUTE JNL-YEAR = CTL-YEAR - 1
               COMPUTE JNL-PERIOD = CTL-MONTH + 9
           END-IF.
       2000-MILK-COST.
           EVALUATE PAY-CONTRACT
               WHEN 'L'   MOVE 5010 TO WS-NOMINAL
               WHEN 'M'   MOVE 5020 TO WS-NOMINAL
               WHEN OTHER MOVE 5030 TO WS-NOMINAL
           END-EVALUATE
           MOVE PAY-GROSS TO WS-POSTING
           PERFORM 3000-POST.
       2100-RECOVERIES.
           MOVE 2310 TO WS-NOMINAL
           COMPUTE WS-POSTING = 0 - PAY-LEVY - PAY-HAULAGE
           PERFORM 3000-POST
           IF PAY-CAPITAL NOT = 0
               MOVE 3100 TO WS-NOMINAL
               COMPUTE WS-POSTING = 0 - PAY-CAPITAL
               PERFORM 3000-POST
           END-IF
           MOVE 1420 TO WS-NOMINAL
           COMPUTE WS-POSTING = 0 - PAY-LOAN - PAY-SHOP
           PERFORM 3000-POST.
       2200-CREDITOR.
           EVALUATE TRUE
               WHEN PAY-NET < 0
                   MOVE 1490 TO WS-NOMINAL
               WHEN PAY-HELD
                   MOVE 2190 TO WS-NOMINAL
               WHEN OTHER
                   MOVE 2100 TO WS-NOMINAL
           END-EVALUATE
           MULTIPLY PAY-NET BY -1 GIVING WS-POSTING
           PERFORM 3000-POST.
       3000-POST.
           SET GX TO 1
           SEARCH GL-ENTRY
               AT END
                   MOVE 'DY261F LEDGER TABLE FULL' TO ERR-TEXT
                   CALL 'DYS990' USING ERR-AREA
               WHEN GL-NOMINAL(GX) = WS-NOMINAL
                   ADD WS-POSTING TO GL-TOTAL(GX)
               WHEN GL-NOMINAL(GX) = 0
                   MOVE WS-NOMINAL TO GL-NOMINAL(GX)
                   MOVE WS-POSTING TO GL-TOTAL(GX)
           END-SEARCH.
       4000-JOURNAL-LINE.
           IF GL-TOTAL(GX) NOT = 0
               MOVE GL-NOMINAL(GX) TO JNL-NOMINAL
               MOVE GL-TOTAL(GX) TO JNL-AMOUNT
               IF GL-TOTAL(GX) IS POSITIVE
                   MOVE 'DR' TO JNL-SIDE
               ELSE
                   MOVE 'CR' TO JNL-SIDE
               END-IF
               ADD GL-TOTAL(GX) TO WS-BALANCE
               WRITE JNL-REC
           END-IF.
       5000-BALANCE-OFF.
           EVALUATE TRUE
               WHEN WS-BALANCE = 0
                   DISPLAY 'DY269I JOURNAL BALANCES'
               WHEN FUNCTION ABS(WS-BALANCE) > 5
                   MOVE 'DY262E OUT OF BALANCE' TO ERR-TEXT
                   CALL 'DYS990' USING ERR-AREA
               WHEN OTHER
                   MOVE 9990 TO GL-NOMINAL(1)
                   COMPUTE GL-TOTAL(1) = 0 - WS-BALANCE
                   SET GX TO 1
                   PERFORM 4000-JOURNAL-LINE
           END-EVALUATE.
