000010 IDENTIFICATION DIVISION.                                         PAYGROSS
000020 PROGRAM-ID. PAYGROSS.                                            PAYGROSS
000030* WEEKLY GROSS PAY REGISTER FROM THE TIME CARD EXTRACT.           PAYGROSS
000040 ENVIRONMENT DIVISION.                                            PAYGROSS
000050 INPUT-OUTPUT SECTION.                                            PAYGROSS
000060 FILE-CONTROL.                                                    PAYGROSS
000070     SELECT TIME-FILE ASSIGN TO TIMECARD                          PAYGROSS
000080         FILE STATUS IS WS-TIME-STATUS.                           PAYGROSS
000090 DATA DIVISION.                                                   PAYGROSS
000100 FILE SECTION.                                                    PAYGROSS
000110 FD  TIME-FILE.                                                   PAYGROSS
000120     COPY EMPREC.                                                 PAYGROSS
000130 WORKING-STORAGE SECTION.                                         PAYGROSS
000140 01  WS-TIME-STATUS      PIC XX.                                  PAYGROSS
000150 01  WS-DAY              PIC 9.                                   PAYGROSS
000160 01  WS-WEEK-HOURS       PIC 9(3)V9.                              PAYGROSS
000170 01  WS-OVERTIME-HOURS   PIC 9(3)V9.                              PAYGROSS
000180 01  WS-GROSS            PIC 9(6)V99 COMP-3.                      PAYGROSS
000190 01  WS-RUN-TOTAL        PIC 9(8)V99 COMP-3 VALUE ZERO.           PAYGROSS
000200 01  WS-GROSS-OUT        PIC $$$$,$$9.99.                         PAYGROSS
000210 PROCEDURE DIVISION.                                              PAYGROSS
000220 0000-MAINLINE.                                                   PAYGROSS
000230     OPEN INPUT TIME-FILE                                         PAYGROSS
000240     PERFORM 1000-NEXT-EMPLOYEE                                   PAYGROSS
000250         UNTIL WS-TIME-STATUS NOT = '00'                          PAYGROSS
000260     IF WS-TIME-STATUS NOT = '10'                                 PAYGROSS
000270         DISPLAY 'TIMECARD FAILED, STATUS ' WS-TIME-STATUS        PAYGROSS
000280         MOVE 12 TO RETURN-CODE                                   PAYGROSS
000290     END-IF                                                       PAYGROSS
000300     CLOSE TIME-FILE                                              PAYGROSS
000310     STOP RUN.                                                    PAYGROSS
000320 1000-NEXT-EMPLOYEE.                                              PAYGROSS
000330     READ TIME-FILE                                               PAYGROSS
000340         AT END DISPLAY 'TOTAL GROSS ' WS-RUN-TOTAL               PAYGROSS
000350         NOT AT END                                               PAYGROSS
000360             PERFORM 2000-TOTAL-HOURS THRU 2300-SHIFT-PREMIUM     PAYGROSS
000370             PERFORM 3000-REGISTER-LINE                           PAYGROSS
000380     END-READ.                                                    PAYGROSS
000390* ADD UP THE HOURS WORKED ON THE SEVEN DAYS.                      PAYGROSS
000400 2000-TOTAL-HOURS.                                                PAYGROSS
000410     MOVE ZERO TO WS-WEEK-HOURS                                   PAYGROSS
000420     PERFORM VARYING WS-DAY FROM 1 BY 1 UNTIL WS-DAY > 7          PAYGROSS
000430         ADD EMP-DAY-HOURS (WS-DAY) TO WS-WEEK-HOURS              PAYGROSS
000440     END-PERFORM.                                                 PAYGROSS
000450* HOURLY STAFF EARN OVERTIME AFTER FORTY HOURS.                   PAYGROSS
000460 2100-FIND-OVERTIME.                                              PAYGROSS
000470     IF EMP-HOURLY AND WS-WEEK-HOURS > 40                         PAYGROSS
000480         SUBTRACT 40 FROM WS-WEEK-HOURS                           PAYGROSS
000490             GIVING WS-OVERTIME-HOURS                             PAYGROSS
000500     ELSE                                                         PAYGROSS
000510         MOVE ZERO TO WS-OVERTIME-HOURS                           PAYGROSS
000520     END-IF.                                                      PAYGROSS
000530* ONE WEEK OF SALARY, OR HOURS WITH OVERTIME AT TIME AND A HALF.  PAYGROSS
000540 2200-BASE-PAY.                                                   PAYGROSS
000550     IF EMP-SALARIED                                              PAYGROSS
000560         COMPUTE WS-GROSS ROUNDED = EMP-ANNUAL-SALARY / 52        PAYGROSS
000570     ELSE                                                         PAYGROSS
000580         COMPUTE WS-GROSS ROUNDED = EMP-HOURLY-RATE               PAYGROSS
000590             * (WS-WEEK-HOURS + WS-OVERTIME-HOURS * 0.5)          PAYGROSS
000600     END-IF.                                                      PAYGROSS
000610* SECOND SHIFT ADDS 5 PERCENT AND THIRD SHIFT ADDS 12.            PAYGROSS
000620 2300-SHIFT-PREMIUM.                                              PAYGROSS
000630     EVALUATE EMP-SHIFT                                           PAYGROSS
000640         WHEN 2  MULTIPLY 1.05 BY WS-GROSS ROUNDED                PAYGROSS
000650         WHEN 3  MULTIPLY 1.12 BY WS-GROSS ROUNDED                PAYGROSS
000660     END-EVALUATE.                                                PAYGROSS
000670 3000-REGISTER-LINE.                                              PAYGROSS
000680     ADD WS-GROSS TO WS-RUN-TOTAL                                 PAYGROSS
000690     MOVE WS-GROSS TO WS-GROSS-OUT                                PAYGROSS
000700     DISPLAY EMP-NUMBER ' ' EMP-NAME ' ' WS-GROSS-OUT.            PAYGROSS
