       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYD500.
      *----------------------------------------------------------
      * BUILD THE MONTH'S PRICE FILE FROM THE BOARD'S SCHEDULE
      * AND THE MARKET RETURNS IN DB2.  ONE RECORD A CONTRACT.
      *----------------------------------------------------------
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT PRC-FILE ASSIGN TO PRICES FILE STATUS PRC-FS.
       DATA DIVISION.
       FILE SECTION.
       FD  PRC-FILE.
       COPY DYPRIC.
       WORKING-STORAGE SECTION.
       01  PRC-FS                  PIC XX.
       01  WS-CURSOR-SW            PIC X VALUE 'N'.
           88  WS-NO-MORE          VALUE 'Y'.
       01  WS-MOVEMENT             PIC S99V999 COMP-3.
       01  HV-PERIOD               PIC X(6).
       01  HV-CONTRACT             PIC X.
       01  HV-BOARD-PPL            PIC S99V999 COMP-3.
       01  HV-LAST-PPL             PIC S99V999 COMP-3.
       01  HV-BUTTER               PIC S9(5) COMP-3.
       01  HV-POWDER               PIC S9(5) COMP-3.
       COPY DYCTLC.
       COPY DYERRW.
           EXEC SQL INCLUDE SQLCA END-EXEC.
           EXEC SQL DECLARE SCHED CURSOR FOR
                SELECT CONTRACT, BOARD_PPL, LAST_PPL
                  FROM DAIRY.SCHEDULE WHERE PERIOD = :HV-PERIOD
                 ORDER BY CONTRACT
           END-EXEC.
       PROCEDURE DIVISION.
       0000-MAIN.
           ACCEPT CTL-CARD FROM SYSIN
           PERFORM 1000-MARKET
           OPEN OUTPUT PRC-FILE
           EXEC SQL OPEN SCHED END-EXEC
           PERFORM 2000-NEXT-CONTRACT UNTIL WS-NO-MORE
           EXEC SQL CLOSE SCHED END-EXEC
           CLOSE PRC-FILE
           GOBACK.
      * BUTTER AND POWDER ARE IN POUNDS A TONNE.
       1000-MARKET.
           MOVE CTL-PERIOD TO HV-PERIOD
           EXEC SQL SELECT BUTTER, POWDER
                INTO :HV-BUTTER, :HV-POWDER
                FROM DAIRY.MARKET WHERE PERIOD = :HV-PERIOD
           END-EXEC
           IF SQLCODE = 100
               MOVE 3800 TO HV-BUTTER
               MOVE 2100 TO HV-POWDER
               DISPLAY 'DY501W NO RETURNS - BUDGET USED'
           ELSE
               PERFORM 9000-CHECK-SQL
           END-IF.
       2000-NEXT-CONTRACT.
           EXEC SQL FETCH SCHED
                INTO :HV-CONTRACT, :HV-BOARD-PPL, :HV-LAST-PPL
           END-EXEC
           IF SQLCODE = 0
               PERFORM 3000-BASE-PRICE THRU 3300-SEASON
               PERFORM 4000-PUT-PRICE
           ELSE
               SET WS-NO-MORE TO TRUE
               PERFORM 9000-CHECK-SQL
           END-IF.
       3000-BASE-PRICE.
           IF HV-CONTRACT = 'M'
               COMPUTE PRC-BASE ROUNDED = HV-BOARD-PPL * 0.75
                   + (HV-BUTTER * 0.0047 + HV-POWDER * 0.009) / 4
           ELSE
               MOVE HV-BOARD-PPL TO PRC-BASE
           END-IF
           MOVE HV-CONTRACT TO PRC-CONTRACT.
      * A PRICE MAY RISE 3 PENCE IN A MONTH, AND FALL 1.5.
       3100-DAMPEN.
           SUBTRACT HV-LAST-PPL FROM PRC-BASE GIVING WS-MOVEMENT
           EVALUATE TRUE
               WHEN HV-LAST-PPL = 0
                   DISPLAY 'DY502I NEW CONTRACT ' PRC-CONTRACT
               WHEN WS-MOVEMENT > 3
                   ADD 3 HV-LAST-PPL GIVING PRC-BASE
               WHEN WS-MOVEMENT < -1.5
                   SUBTRACT 1.5 FROM HV-LAST-PPL GIVING PRC-BASE
           END-EVALUATE.
       3200-STEPS.
           COMPUTE PRC-FAT-STEP ROUNDED = HV-BUTTER / 9500
           COMPUTE PRC-PROT-STEP ROUNDED = HV-POWDER / 4200
           IF PRC-CONTRACT = 'L'
               DIVIDE 2 INTO PRC-FAT-STEP
               MOVE 0 TO PRC-PROT-STEP
           END-IF.
       3300-SEASON.
           EVALUATE CTL-MONTH
               WHEN 5
                   MOVE -2.5 TO PRC-SEASON
               WHEN 4
               WHEN 6
                   MOVE -1.25 TO PRC-SEASON
               WHEN 8 THRU 11
                   COMPUTE PRC-SEASON ROUNDED = PRC-BASE * 0.045
               WHEN OTHER
                   MOVE 0 TO PRC-SEASON
           END-EVALUATE.
       4000-PUT-PRICE.
           WRITE PRC-REC
           IF PRC-FS = '00' AND CTL-LIVE
               MOVE PRC-BASE TO HV-BOARD-PPL
               EXEC SQL UPDATE DAIRY.SCHEDULE
                    SET PAID_PPL = :HV-BOARD-PPL
                    WHERE PERIOD = :HV-PERIOD
                      AND CONTRACT = :HV-CONTRACT
               END-EXEC
               PERFORM 9000-CHECK-SQL
           END-IF.
       9000-CHECK-SQL.
           IF SQLCODE < 0
               MOVE 'DY509F PRICE SCHEDULE' TO ERR-TEXT
               MOVE 'DB' TO ERR-STATUS
               MOVE SQLCODE TO ERR-SQLCODE
               CALL 'DYS990' USING ERR-AREA
           END-IF.
