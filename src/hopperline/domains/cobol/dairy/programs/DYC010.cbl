       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYC010.
      *----------------------------------------------------------
      * TRANSACTION DY01.  MAIN MENU OF THE MILK OFFICE.
      * EVERY OTHER SCREEN IS REACHED FROM HERE BY XCTL.
      *----------------------------------------------------------
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  WS-RESP                 PIC S9(8) COMP.
       01  WS-ABSTIME              PIC S9(15) COMP-3.
       01  WS-USER                 PIC X(8).
       01  WS-TARGET               PIC X(8).
       01  WS-NEEDS                PIC 9.
       01  WS-DAY                  PIC 99.
       01  WS-HOUR                 PIC 99.
       COPY DYCOMM.
       COPY DYCHKP.
       COPY DYM01.
       COPY DFHAID.
       LINKAGE SECTION.
       01  DFHCOMMAREA             PIC X(100).
       PROCEDURE DIVISION.
       0000-MAIN.
           IF EIBCALEN = 0
               INITIALIZE CA-AREA
               PERFORM 1000-SIGN-ON
           ELSE
               MOVE DFHCOMMAREA TO CA-AREA
               IF CA-SHOWN
                   PERFORM 2000-TAKE-CHOICE
               END-IF
           END-IF
           PERFORM 8000-SEND-MENU
           EXEC CICS RETURN TRANSID('DY01') COMMAREA(CA-AREA)
           END-EXEC.
       1000-SIGN-ON.
           EXEC CICS ASSIGN USERID(WS-USER) END-EXEC
           EVALUATE WS-USER(1:3)
               WHEN 'ACC' MOVE 7 TO CA-LEVEL
               WHEN 'LAB' MOVE 3 TO CA-LEVEL
               WHEN 'MLK' MOVE 2 TO CA-LEVEL
               WHEN OTHER MOVE 1 TO CA-LEVEL
           END-EVALUATE
           IF WS-USER(4:1) = 'S' AND CA-LEVEL < 5
               ADD 4 TO CA-LEVEL
           END-IF
           EXEC CICS ASKTIME ABSTIME(WS-ABSTIME) END-EXEC
           EXEC CICS FORMATTIME ABSTIME(WS-ABSTIME)
                YYYYMMDD(CA-TODAY) END-EXEC.
       2000-TAKE-CHOICE.
           IF EIBAID = DFHPF3 OR EIBAID = DFHCLEAR
               EXEC CICS SEND CONTROL ERASE FREEKB END-EXEC
               EXEC CICS RETURN END-EXEC
           END-IF
           EXEC CICS RECEIVE MAP('MENU') MAPSET('DYM01')
                RESP(WS-RESP) END-EXEC
           SET CA-OK TO TRUE
           PERFORM 2100-FIND-PROGRAM
           PERFORM 2200-EDIT-MEMBER
           PERFORM 2300-CHECK-ACCESS
           IF CA-OK
               PERFORM 3000-TRANSFER
           END-IF.
       2100-FIND-PROGRAM.
           MOVE 1 TO WS-NEEDS
           EVALUATE CHOICEI
               WHEN '1' MOVE 'DYC020' TO WS-TARGET
               WHEN '2' MOVE 'DYC025' TO WS-TARGET
                        MOVE 5 TO WS-NEEDS
               WHEN '3' MOVE 'DYC030' TO WS-TARGET
               WHEN '4' MOVE 'DYC035' TO WS-TARGET
               WHEN '5' MOVE 'DYC040' TO WS-TARGET
                        MOVE 3 TO WS-NEEDS
               WHEN '6' MOVE 'DYC050' TO WS-TARGET
               WHEN '7' MOVE 'DYC060' TO WS-TARGET
               WHEN OTHER
                   MOVE 'DY011E CHOOSE 1 TO 7' TO CA-MSG
                   SET CA-BAD TO TRUE
           END-EVALUATE.
       2200-EDIT-MEMBER.
           IF MNUMEML > 0
               INSPECT MNUMEMI REPLACING LEADING SPACE BY '0'
               SET CHK-MEMBER TO TRUE
               MOVE MNUMEMI TO CHK-TEXT
               CALL 'DYS910' USING CHK-PARMS
               IF CHK-OK
                   MOVE MNUMEMI TO CA-MEMBER
               ELSE
                   MOVE 'DY012E MEMBER NUMBER MISKEYED' TO CA-MSG
                   SET CA-BAD TO TRUE
               END-IF
           END-IF.
       2300-CHECK-ACCESS.
           IF CA-LEVEL < WS-NEEDS
               MOVE 'DY013E NOT OPEN TO YOUR DESK' TO CA-MSG
               SET CA-BAD TO TRUE
               IF CA-TRIES < 3
                   ADD 1 TO CA-TRIES
               ELSE
                   EXEC CICS WRITEQ TD QUEUE('DYSC')
                        FROM(EIBTRMID) LENGTH(4) END-EXEC
                   MOVE 0 TO CA-TRIES
               END-IF
           END-IF.
       3000-TRANSFER.
           SET CA-FIRST TO TRUE
           MOVE SPACES TO CA-MSG
           EXEC CICS XCTL PROGRAM(WS-TARGET) COMMAREA(CA-AREA)
                RESP(WS-RESP) END-EXEC
           IF WS-RESP = DFHRESP(PGMIDERR)
               STRING 'DY014E ' WS-TARGET(1:6) ' IS NOT AVAILABLE'
                   DELIMITED BY SIZE INTO CA-MSG
           ELSE
               EXEC CICS ABEND ABCODE('DY01') END-EXEC
           END-IF.
       7000-PICK-NOTICE.
           MOVE CA-TODAY(7:2) TO WS-DAY
           COMPUTE WS-HOUR = EIBTIME / 10000
           EVALUATE TRUE
               WHEN WS-HOUR >= 19
                   MOVE 'FILES CLOSE AT 20.00' TO NOTICEO
               WHEN WS-DAY <= 5
                   MOVE 'LAST MONTH IS STILL OPEN' TO NOTICEO
               WHEN WS-DAY > 11 AND WS-DAY < 16
                   MOVE 'PAY RUN IN PROGRESS' TO NOTICEO
               WHEN OTHER
                   MOVE SPACES TO NOTICEO
           END-EVALUATE.
       8000-SEND-MENU.
           PERFORM 7000-PICK-NOTICE
           IF CA-MEMBER NOT = ZERO
               MOVE CA-MEMBER TO MNUMEMO
           END-IF
           MOVE CA-MSG TO MNUMSGO
           SET CA-SHOWN TO TRUE
           EXEC CICS SEND MAP('MENU') MAPSET('DYM01') ERASE
           END-EXEC.
