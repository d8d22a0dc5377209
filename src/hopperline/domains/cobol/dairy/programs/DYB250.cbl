       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYB250.
      *----------------------------------------------------------
      * WRITE THE CREDIT FILE FOR THE BANK, AND LIST THE CHEQUES.
      * NEW BANK DETAILS ARE NOT TRUSTED FOR A WEEK.
      * THE CARD'S AMOUNT IS THE LIMIT AGREED WITH THE BANK.
      *----------------------------------------------------------
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT PAY-FILE ASSIGN TO PAYFILE FILE STATUS PAY-FS.
           SELECT BNK-FILE ASSIGN TO BANKOUT.
           SELECT MEM-FILE ASSIGN TO DYMEMB
               ORGANIZATION INDEXED ACCESS RANDOM
               RECORD KEY MEM-NO FILE STATUS MEM-FS.
       DATA DIVISION.
       FILE SECTION.
       FD  PAY-FILE.
       COPY DYPAYR.
       FD  BNK-FILE.
       01  BNK-REC.
           05  BNK-CODE            PIC XX.
           05  BNK-DEST            PIC X(14).
           05  BNK-PENCE           PIC 9(11).
           05  BNK-NAME            PIC X(18).
           05  BNK-DATE            PIC 9(8).
       FD  MEM-FILE.
       COPY DYMEMB.
       WORKING-STORAGE SECTION.
       01  PAY-FS                  PIC XX.
       01  MEM-FS                  PIC XX.
       01  WS-ROUTE-SW             PIC X.
           88  WS-CREDIT           VALUE 'B'.
           88  WS-CHEQUE           VALUE 'Q'.
           88  WS-NO-PAYMENT       VALUE 'N'.
       01  WS-VALUE-DATE           PIC 9(8).
       01  WS-ITEMS                PIC 9(5) VALUE 0.
       01  WS-TOTAL                PIC S9(9)V99 COMP-3 VALUE 0.
       01  WS-CHQ-ED               PIC **,***,**9.99.
       COPY DYCTLC.
       COPY DYDATP.
       COPY DYERRW.
       PROCEDURE DIVISION.
       0000-MAIN.
           ACCEPT CTL-CARD FROM SYSIN
           PERFORM 1000-VALUE-DATE
           OPEN INPUT PAY-FILE MEM-FILE OUTPUT BNK-FILE
           PERFORM 2000-NEXT-PAYEE UNTIL PAY-FS NOT = '00'
           PERFORM 5000-CONTRA
           CLOSE PAY-FILE MEM-FILE BNK-FILE
           GOBACK.
      * PAY DAY IS THE 18TH, OR THE FRIDAY BEFORE.
       1000-VALUE-DATE.
           MOVE CTL-RUN-DATE TO DT-DATE
           MOVE '18' TO DT-DATE(7:2)
           SET DT-WEEKDAY TO TRUE
           CALL 'DYS900' USING DT-PARMS
           IF DT-NUMBER > 5
               COMPUTE WS-VALUE-DATE = DT-DATE - DT-NUMBER + 5
           ELSE
               MOVE DT-DATE TO WS-VALUE-DATE
           END-IF.
       2000-NEXT-PAYEE.
           READ PAY-FILE
           IF PAY-FS = '00'
               PERFORM 2100-CHOOSE-METHOD
               IF WS-CREDIT AND MEM-BANK-CHGD > 0
                   PERFORM 2200-COOLING-OFF
               END-IF
               EVALUATE TRUE
                   WHEN WS-CREDIT PERFORM 3000-BANK-CREDIT
                   WHEN WS-CHEQUE PERFORM 4000-LIST-CHEQUE
               END-EVALUATE
           END-IF.
       2100-CHOOSE-METHOD.
           MOVE PAY-MEMBER TO MEM-NO
           READ MEM-FILE
           EVALUATE TRUE
               WHEN MEM-FS NOT = '00' OR PAY-HELD OR PAY-NET < 1
                   SET WS-NO-PAYMENT TO TRUE
               WHEN MEM-BY-BANK AND MEM-ACCOUNT IS NUMERIC
                   SET WS-CREDIT TO TRUE
               WHEN OTHER
                   SET WS-CHEQUE TO TRUE
           END-EVALUATE.
       2200-COOLING-OFF.
           SET DT-BETWEEN TO TRUE
           MOVE MEM-BANK-CHGD TO DT-DATE
           MOVE WS-VALUE-DATE TO DT-OTHER
           CALL 'DYS900' USING DT-PARMS
           IF DT-NUMBER < 7
              OR (DT-NUMBER < 30 AND PAY-NET > 50000)
               SET WS-CHEQUE TO TRUE
           END-IF.
       3000-BANK-CREDIT.
           MOVE '99' TO BNK-CODE
           MOVE MEM-SORT-CODE TO BNK-DEST
           MOVE MEM-ACCOUNT TO BNK-DEST(7:8)
           MULTIPLY PAY-NET BY 100 GIVING BNK-PENCE
           PERFORM 3100-PAYEE-NAME
           MOVE WS-VALUE-DATE TO BNK-DATE
           WRITE BNK-REC
           ADD 1 TO WS-ITEMS
           ADD PAY-NET TO WS-TOTAL.
       3100-PAYEE-NAME.
           IF MEM-FARM(1:4) = 'THE '
               MOVE MEM-FARM(5:) TO BNK-NAME
           ELSE
               MOVE MEM-FARM TO BNK-NAME
           END-IF
           INSPECT BNK-NAME REPLACING ALL ',' BY SPACE
           IF BNK-NAME = SPACES
               MOVE MEM-NO TO BNK-NAME
           END-IF.
       4000-LIST-CHEQUE.
           MOVE PAY-NET TO WS-CHQ-ED
           DISPLAY 'DY251I CHEQUE ' PAY-MEMBER ' ' WS-CHQ-ED
           IF PAY-NET >= 10000 OR MEM-CEASED
               DISPLAY 'DY252I TWO SIGNATURES NEEDED'
           END-IF.
       5000-CONTRA.
           IF WS-TOTAL > CTL-AMOUNT
               MOVE 'DY253E OVER THE BANK LIMIT' TO ERR-TEXT
               CALL 'DYS990' USING ERR-AREA
           END-IF
           IF WS-ITEMS > 0
               MOVE '17' TO BNK-CODE
               MOVE WS-ITEMS TO BNK-DEST
               MOVE 'CONTRA' TO BNK-NAME
               COMPUTE BNK-PENCE = WS-TOTAL * 100
               WRITE BNK-REC
           END-IF.
