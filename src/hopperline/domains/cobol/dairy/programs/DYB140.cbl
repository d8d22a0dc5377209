       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYB140.
      *----------------------------------------------------------
      * ANTIBIOTIC FAILURES.  DUMP THE DAY'S MILK, CHARGE FOR THE
      * LOAD THAT IT SPOILED, AND SUSPEND A MEMBER WHO PERSISTS.
      * ONE WHO WARNED US BEFORE THE TANKER CAME IS NOT CHARGED.
      *----------------------------------------------------------
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT LAB-FILE ASSIGN TO LABDAY FILE STATUS LAB-FS.
           SELECT MEM-FILE ASSIGN TO DYMEMB
               ORGANIZATION INDEXED ACCESS RANDOM
               RECORD KEY MEM-NO FILE STATUS MEM-FS.
           SELECT COL-FILE ASSIGN TO DYCOLL
               ORGANIZATION INDEXED ACCESS RANDOM
               RECORD KEY COL-KEY FILE STATUS COL-FS.
           SELECT LOD-FILE ASSIGN TO DYLOAD
               ORGANIZATION INDEXED ACCESS RANDOM
               RECORD KEY LOD-NO FILE STATUS LOD-FS.
       DATA DIVISION.
       FILE SECTION.
       FD  LAB-FILE.
       COPY DYLABR.
       FD  MEM-FILE.
       COPY DYMEMB.
       FD  COL-FILE.
       COPY DYCOLL REPLACING ==:P:== BY ==COL==.
       FD  LOD-FILE.
       COPY DYLOAD.
       WORKING-STORAGE SECTION.
       01  LAB-FS                  PIC XX.
       01  MEM-FS                  PIC XX.
       01  COL-FS                  PIC XX.
       01  LOD-FS                  PIC XX.
       01  WS-OWN-LTRS             PIC S9(7) COMP-3.
       01  WS-OTHERS-LTRS          PIC S9(7) COMP-3.
       01  WS-CHARGE               PIC S9(7)V99 COMP-3.
       01  WS-CHARGE-ED            PIC Z(6)9.99.
       01  WS-LETTER               PIC X(3).
       COPY DYCTLC.
       COPY DYERRW.
       PROCEDURE DIVISION.
       0000-MAIN.
           ACCEPT CTL-CARD FROM SYSIN
           OPEN INPUT LAB-FILE LOD-FILE I-O MEM-FILE COL-FILE
           READ LAB-FILE
           PERFORM UNTIL LAB-FS NOT = '00'
               IF LAB-AB-FAIL OR LAB-AB-WARNED
                   PERFORM 1000-FAILURE
               END-IF
               READ LAB-FILE
           END-PERFORM
           CLOSE LAB-FILE LOD-FILE MEM-FILE COL-FILE
           GOBACK.
       1000-FAILURE.
           MOVE LAB-MEMBER TO MEM-NO ERR-MEMBER
           READ MEM-FILE
           IF MEM-FS NOT = '00'
               MOVE 'DY141W SAMPLE HAS NO MEMBER' TO ERR-TEXT
               MOVE MEM-FS TO ERR-STATUS
               CALL 'DYS990' USING ERR-AREA
           ELSE
               MOVE 0 TO WS-OWN-LTRS WS-OTHERS-LTRS
               PERFORM 2000-DUMP-TICKET
                   VARYING COL-SEQ FROM 1 BY 1 UNTIL COL-SEQ > 3
               PERFORM 3000-ASSESS
               PERFORM 4000-SANCTION
               PERFORM 5000-NOTIFY
           END-IF.
       2000-DUMP-TICKET.
           MOVE LAB-MEMBER TO COL-MEMBER
           MOVE LAB-DATE TO COL-DATE
           READ COL-FILE
           IF COL-FS = '00' AND NOT COL-DUMPED
               ADD COL-LITRES TO WS-OWN-LTRS
               SET COL-DUMPED TO TRUE
               REWRITE COL-REC
               PERFORM 2100-REST-OF-LOAD
           END-IF.
       2100-REST-OF-LOAD.
           MOVE COL-LOAD TO LOD-NO
           READ LOD-FILE
           IF LOD-FS = '00' AND LOD-FARMS > 1
               COMPUTE WS-OTHERS-LTRS = WS-OTHERS-LTRS
                   + (LOD-GROSS-KG - LOD-TARE-KG) * 0.971
                   - COL-LITRES
           END-IF.
      * THE SOCIETY'S INSURANCE MEETS MOST OF A FIRST OFFENCE.
       3000-ASSESS.
           COMPUTE WS-CHARGE ROUNDED =
               WS-OTHERS-LTRS * CTL-RATE / 100
           EVALUATE TRUE
               WHEN LAB-AB-WARNED
                   MOVE 0 TO WS-CHARGE
               WHEN MEM-AB-FAILS = 0
                   COMPUTE WS-CHARGE ROUNDED = WS-CHARGE / 4
               WHEN OTHER
                   ADD 350 TO WS-CHARGE
           END-EVALUATE.
       4000-SANCTION.
           MOVE 'AB0' TO WS-LETTER
           IF LAB-AB-FAIL
               ADD 1 TO MEM-AB-FAILS
               MOVE 'AB1' TO WS-LETTER
               IF MEM-AB-FAILS >= 3
                  OR (MEM-ORGANIC AND MEM-AB-FAILS = 2)
                   SET MEM-SUSPENDED TO TRUE
                   MOVE 'AB9' TO WS-LETTER
               END-IF
               REWRITE MEM-REC
           END-IF.
       5000-NOTIFY.
           DISPLAY 'DY142I LETTER ' WS-LETTER ' TO ' MEM-NO
           IF WS-CHARGE > 0
               MOVE WS-CHARGE TO WS-CHARGE-ED
               DISPLAY 'DY143I INVOICE ' WS-CHARGE-ED
               IF WS-CHARGE > MEM-AVG-PAY / 2
                   DISPLAY 'DY144I OFFER THREE INSTALMENTS'
               END-IF
           END-IF.
