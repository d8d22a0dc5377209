       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYD510.
      *----------------------------------------------------------
      * LOAD THE MONTH'S PAY INTO THE SUPPLY HISTORY TABLE.
      * IT CAN BE RERUN: IT SKIPS TO THE LAST CHECKPOINT.
      *----------------------------------------------------------
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT PAY-FILE ASSIGN TO PAYFILE FILE STATUS PAY-FS.
       DATA DIVISION.
       FILE SECTION.
       FD  PAY-FILE.
       COPY DYPAYR.
       WORKING-STORAGE SECTION.
       01  PAY-FS                  PIC XX.
       01  WS-UNCOMMITTED          PIC S9(4) COMP VALUE 0.
       01  WS-ADDED                PIC S9(7) COMP-3 VALUE 0.
       01  WS-AMENDED              PIC S9(7) COMP-3 VALUE 0.
       01  HV-RESTART              PIC S9(9) COMP.
       01  HV-YEAR-AGO             PIC S9(9) COMP.
       01  HV-OLD-LTRS             PIC S9(7) COMP-3.
       COPY DYERRW.
           EXEC SQL INCLUDE SQLCA END-EXEC.
           EXEC SQL INCLUDE DCLHIST END-EXEC.
       PROCEDURE DIVISION.
       0000-MAIN.
           PERFORM 1000-RESTART-POINT
           OPEN INPUT PAY-FILE
           READ PAY-FILE
           PERFORM UNTIL PAY-FS NOT = '00'
               IF PAY-MEMBER > HV-RESTART
                   PERFORM 2000-YEAR-AGO THRU 3000-ADD-ROW
                   PERFORM 4000-CHECKPOINT
               END-IF
               READ PAY-FILE
           END-PERFORM
           PERFORM 5000-WIND-UP
           GOBACK.
       1000-RESTART-POINT.
           EXEC SQL SELECT LAST_KEY INTO :HV-RESTART
                FROM DAIRY.RESTART WHERE JOB = 'DYD510'
           END-EXEC
           EVALUATE TRUE
               WHEN SQLCODE NOT = 0
                   PERFORM 9000-BACK-OUT
               WHEN HV-RESTART > 0
                   DISPLAY 'DY511I RESTARTING AFTER ' HV-RESTART
           END-EVALUATE.
       2000-YEAR-AGO.
           MOVE PAY-MEMBER TO SH-MEMBER
           SUBTRACT 100 FROM PAY-PERIOD GIVING HV-YEAR-AGO
           EXEC SQL SELECT LITRES INTO :HV-OLD-LTRS
                FROM DAIRY.SUPPLY_HIST
                WHERE MEMBER = :SH-MEMBER AND PERIOD = :HV-YEAR-AGO
           END-EXEC
           IF SQLCODE NOT = 0
               MOVE 0 TO HV-OLD-LTRS
           END-IF.
       2100-TREND.
           EVALUATE TRUE
               WHEN HV-OLD-LTRS = 0
                   MOVE 'N' TO SH-TREND
               WHEN PAY-LITRES > HV-OLD-LTRS * 1.1
                   MOVE 'U' TO SH-TREND
               WHEN PAY-LITRES * 2 < HV-OLD-LTRS
                   MOVE 'X' TO SH-TREND
                   DISPLAY 'DY512I SUPPLY HALVED ' PAY-MEMBER
               WHEN PAY-LITRES < HV-OLD-LTRS * 0.9
                   MOVE 'D' TO SH-TREND
               WHEN OTHER
                   MOVE 'L' TO SH-TREND
           END-EVALUATE.
      * A ROW IS THERE ALREADY IF THE MEMBER SENT A FORECAST.
       3000-ADD-ROW.
           MOVE PAY-PERIOD TO SH-PERIOD
           MOVE PAY-LITRES TO SH-LITRES
           MOVE PAY-GROSS TO SH-GROSS
           EXEC SQL INSERT INTO DAIRY.SUPPLY_HIST
                (MEMBER, PERIOD, LITRES, GROSS, TREND)
                VALUES (:SH-MEMBER, :SH-PERIOD, :SH-LITRES,
                        :SH-GROSS, :SH-TREND)
           END-EXEC
           EVALUATE SQLCODE
               WHEN 0     ADD 1 TO WS-ADDED
               WHEN -803  PERFORM 3100-AMEND-ROW
               WHEN OTHER PERFORM 9000-BACK-OUT
           END-EVALUATE.
       3100-AMEND-ROW.
           EXEC SQL UPDATE DAIRY.SUPPLY_HIST
                SET LITRES = :SH-LITRES, GROSS = :SH-GROSS,
                    TREND = :SH-TREND
                WHERE MEMBER = :SH-MEMBER AND PERIOD = :SH-PERIOD
           END-EXEC
           IF SQLCODE = 0
               ADD 1 TO WS-AMENDED
           ELSE
               PERFORM 9000-BACK-OUT
           END-IF.
       4000-CHECKPOINT.
           ADD 1 TO WS-UNCOMMITTED
           IF WS-UNCOMMITTED >= 250
               EXEC SQL UPDATE DAIRY.RESTART
                    SET LAST_KEY = :SH-MEMBER WHERE JOB = 'DYD510'
               END-EXEC
               EXEC SQL COMMIT END-EXEC
               MOVE 0 TO WS-UNCOMMITTED
           END-IF.
       5000-WIND-UP.
           IF PAY-FS = '10'
               EXEC SQL UPDATE DAIRY.RESTART
                    SET LAST_KEY = 0 WHERE JOB = 'DYD510'
               END-EXEC
           ELSE
               MOVE 12 TO RETURN-CODE
           END-IF
           IF WS-ADDED + WS-AMENDED = 0
               DISPLAY 'DY513W NOTHING WAS LOADED'
           END-IF
           CLOSE PAY-FILE.
       9000-BACK-OUT.
           MOVE SQLCODE TO ERR-SQLCODE
           IF SQLCODE NOT = -911
               EXEC SQL ROLLBACK END-EXEC
           END-IF
           MOVE SH-MEMBER TO ERR-MEMBER
           MOVE 'DB' TO ERR-STATUS
           MOVE 'DY519F SUPPLY HISTORY' TO ERR-TEXT
           CALL 'DYS990' USING ERR-AREA.
