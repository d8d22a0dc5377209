       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYB410.
      *----------------------------------------------------------
      * THE THIRTEENTH PAYMENT.  SHARE THE YEAR'S SURPLUS, WHICH
      * IS THE CARD'S AMOUNT, BY WEIGHTED LITRES.  THE FIRST PASS
      * ADDS UP THE WEIGHTS, AND THE SECOND PAYS.
      *----------------------------------------------------------
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT MEM-FILE ASSIGN TO DYMEMB
               ORGANIZATION INDEXED ACCESS SEQUENTIAL
               RECORD KEY MEM-NO FILE STATUS MEM-FS.
           SELECT PAY-FILE ASSIGN TO PAYOUT.
       DATA DIVISION.
       FILE SECTION.
       FD  MEM-FILE.
       COPY DYMEMB.
       FD  PAY-FILE.
       COPY DYPAYR.
       WORKING-STORAGE SECTION.
       01  MEM-FS                  PIC XX.
       01  WS-PASS                 PIC 9.
       01  WS-SERVICE              PIC S9(4) COMP.
       01  WS-FACTOR               PIC 9V99.
       01  WS-POINTS               PIC S9(9) COMP-3.
       01  WS-ALL-POINTS           PIC S9(11) COMP-3 VALUE 0.
       01  WS-POOL                 PIC S9(9)V99 COMP-3.
       01  WS-RESERVE              PIC S9(9)V99 COMP-3.
       01  WS-PER-POINT            PIC 9V9(6) COMP-3.
       01  WS-RESERVE-ED           PIC ZZZ,ZZZ,ZZ9.99-.
       COPY DYCTLC.
       COPY DYERRW.
       PROCEDURE DIVISION.
       0000-MAIN.
           PERFORM 1000-SPLIT-SURPLUS
           OPEN OUTPUT PAY-FILE
           PERFORM VARYING WS-PASS FROM 1 BY 1 UNTIL WS-PASS > 2
               OPEN INPUT MEM-FILE
               PERFORM 2000-NEXT-MEMBER UNTIL MEM-FS NOT = '00'
               CLOSE MEM-FILE
               IF WS-PASS = 1
                   PERFORM 3000-STRIKE-RATE
               END-IF
           END-PERFORM
           PERFORM 5000-CLOSE-POOL
           GOBACK.
      * THE RULES PUT A FIFTH OF THE FIRST MILLION TO RESERVE,
      * AND A TENTH OF THE REST.
       1000-SPLIT-SURPLUS.
           ACCEPT CTL-CARD FROM SYSIN
           IF CTL-AMOUNT > 1000000
               COMPUTE WS-RESERVE =
                   200000 + (CTL-AMOUNT - 1000000) / 10
           ELSE
               COMPUTE WS-RESERVE = CTL-AMOUNT / 5
           END-IF
           SUBTRACT WS-RESERVE FROM CTL-AMOUNT GIVING WS-POOL.
       2000-NEXT-MEMBER.
           READ MEM-FILE NEXT
           IF MEM-FS = '00' AND MEM-YTD-LTRS > 0
               PERFORM 2100-LOYALTY
               PERFORM 2200-POINTS
               IF WS-PASS = 1
                   ADD WS-POINTS TO WS-ALL-POINTS
               ELSE
                   PERFORM 4000-ALLOCATE
                   PERFORM 4100-RELEASE-PAY
               END-IF
           END-IF.
       2100-LOYALTY.
           COMPUTE WS-SERVICE = CTL-YEAR - MEM-JOINED / 10000 + 1
           EVALUATE TRUE
               WHEN MEM-CEASED OR MEM-ON-NOTICE
                   MOVE 0.25 TO WS-FACTOR
               WHEN WS-SERVICE < 3
                   MOVE 0.60 TO WS-FACTOR
               WHEN WS-SERVICE < 20
                   COMPUTE WS-FACTOR = 1 + WS-SERVICE / 100
               WHEN OTHER
                   MOVE 1.25 TO WS-FACTOR
           END-EVALUATE.
       2200-POINTS.
           COMPUTE WS-POINTS ROUNDED = MEM-YTD-LTRS * WS-FACTOR
           IF MEM-AB-FAILS > 2
               MOVE 0 TO WS-POINTS
           ELSE
               COMPUTE WS-POINTS =
                   WS-POINTS * (10 - MEM-AB-FAILS) / 10
           END-IF.
       3000-STRIKE-RATE.
           IF WS-ALL-POINTS > 0
               DIVIDE WS-POOL BY WS-ALL-POINTS GIVING WS-PER-POINT
                   ON SIZE ERROR MOVE 0 TO WS-PER-POINT
               END-DIVIDE
           ELSE
               MOVE 0 TO WS-PER-POINT
           END-IF
           IF WS-PER-POINT = 0 OR WS-PER-POINT > 0.05
               MOVE 'DY411E RATE IS NOT CREDIBLE' TO ERR-TEXT
               CALL 'DYS990' USING ERR-AREA
           END-IF.
       4000-ALLOCATE.
           INITIALIZE PAY-REC
           COMPUTE PAY-GROSS = WS-POINTS * WS-PER-POINT
           IF PAY-GROSS > MEM-YTD-PAY * 0.08
               COMPUTE PAY-GROSS = MEM-YTD-PAY * 0.08
           END-IF
           MOVE PAY-GROSS TO PAY-NET.
       4100-RELEASE-PAY.
           IF PAY-NET >= 20
               MOVE MEM-NO TO PAY-MEMBER
               COMPUTE PAY-PERIOD = CTL-YEAR * 100 + 13
               IF MEM-SUSPENDED
                   SET PAY-HELD TO TRUE
               END-IF
               SUBTRACT PAY-NET FROM WS-POOL
               WRITE PAY-REC
           END-IF.
       5000-CLOSE-POOL.
           CLOSE PAY-FILE
           IF WS-POOL < 0
               DISPLAY 'DY412E POOL IS OVERSPENT'
               MOVE 8 TO RETURN-CODE
           ELSE
               ADD WS-POOL TO WS-RESERVE
           END-IF
           MOVE WS-RESERVE TO WS-RESERVE-ED
           DISPLAY 'DY419I TO RESERVE ' WS-RESERVE-ED.
