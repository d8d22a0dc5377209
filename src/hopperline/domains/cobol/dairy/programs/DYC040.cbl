       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYC040.
      * TRANSACTION DY04.  THE LABORATORY KEYS A RETEST, WHICH
      * REPLACES THE ROUTINE RESULT FOR THAT DAY.
      * A POSITIVE ANTIBIOTIC TEST ALERTS THE TRANSPORT OFFICE.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  WS-RESP                 PIC S9(8) COMP.
       01  WS-RATIO                PIC 9V99.
       01  WS-DIFF                 PIC S9V99.
       01  WS-FEE                  PIC S9(3)V99 COMP-3.
       01  WS-ALERT.
           05  WS-ALERT-MEM        PIC 9(6).
           05  WS-ALERT-TXT        PIC X(20).
       COPY DYCOMM.
       COPY DYLABR.
       COPY DYM04.
       COPY DFHAID.
       COPY DFHBMSCA.
       LINKAGE SECTION.
       01  DFHCOMMAREA             PIC X(100).
       PROCEDURE DIVISION.
       A-CONTROL SECTION.
       A-010.
           MOVE DFHCOMMAREA TO CA-AREA.
           IF CA-SHOWN AND EIBAID = DFHENTER
               PERFORM B-ORIGINAL
               IF CA-OK
                   PERFORM C-SOLIDS
                   PERFORM D-COUNTS
                   PERFORM E-FEE
                   PERFORM F-REPLACE
               END-IF
           END-IF.
           PERFORM Z-REPLY.
       B-ORIGINAL SECTION.
       B-010.
           EXEC CICS RECEIVE MAP('LABS') MAPSET('DYM04') NOHANDLE
           END-EXEC.
           MOVE CA-MEMBER TO LAB-MEMBER.
           MOVE LDATEI TO LAB-DATE.
           EXEC CICS READ FILE('DYLABR') INTO(LAB-REC) UPDATE
                RIDFLD(LAB-KEY) RESP(WS-RESP) END-EXEC.
       B-020.
           MOVE 'N' TO CA-EDIT.
           IF WS-RESP NOT = DFHRESP(NORMAL)
               MOVE 'DY041E NO SAMPLE ON THAT DAY' TO CA-MSG
           ELSE
               IF LAB-RETEST AND CA-LEVEL < 7
                   MOVE 'DY042E RETESTED ONCE ALREADY' TO CA-MSG
               ELSE
                   MOVE 'Y' TO CA-EDIT.
       C-SOLIDS SECTION.
       C-010.
           IF LFATI < 2.00 OR LFATI > 7.50
               MOVE DFHBMBRY TO LFATA
               MOVE 'DY043E BUTTERFAT OUT OF RANGE' TO CA-MSG
               MOVE 'N' TO CA-EDIT
               GO TO C-999.
           COMPUTE WS-RATIO ROUNDED = LPROTI / LFATI.
           IF WS-RATIO < 0.55 OR WS-RATIO > 1.10
               MOVE 'DY044E PROTEIN DOES NOT FIT FAT' TO CA-MSG
               MOVE 'N' TO CA-EDIT.
       C-999.
           EXIT.
       D-COUNTS SECTION.
       D-010.
           IF LSCCI < 10 OR LBACTI = ZERO
               MOVE 'DY045E COUNT TOO LOW TO BE TRUE' TO CA-MSG
               MOVE 'N' TO CA-EDIT.
           IF LANTIBI NOT = 'N' AND NOT = 'P'
               MOVE DFHBMBRY TO LANTIBA
               MOVE 'DY046E ANTIBIOTICS IS N OR P' TO CA-MSG
               MOVE 'N' TO CA-EDIT.
      * THE MEMBER PAYS FOR A RETEST THAT BEARS OUT THE FIRST.
       E-FEE SECTION.
       E-010.
           SUBTRACT LAB-FAT FROM LFATI GIVING WS-DIFF.
           IF WS-DIFF > 0.10 OR LAB-SPOILT
               MOVE ZERO TO WS-FEE
           ELSE
               MOVE 12.50 TO WS-FEE
               IF LSCCI < LAB-SCC * 0.8
                   MOVE 5 TO WS-FEE.
           MOVE WS-FEE TO LFEEO.
       F-REPLACE SECTION.
       F-010.
           IF CA-BAD
               EXEC CICS UNLOCK FILE('DYLABR') END-EXEC
               GO TO F-999.
           MOVE LFATI TO LAB-FAT.
           MOVE LPROTI TO LAB-PROT.
           MOVE LSCCI TO LAB-SCC.
           MOVE LBACTI TO LAB-BACTO.
           MOVE 'T' TO LAB-KIND.
       F-020.
           MOVE SPACES TO WS-ALERT-TXT.
           IF LANTIBI = 'P' AND LAB-AB-CLEAR
               MOVE 'DO NOT COLLECT' TO WS-ALERT-TXT.
           IF LANTIBI = 'N' AND NOT LAB-AB-CLEAR
               MOVE 'RESUME COLLECTION' TO WS-ALERT-TXT.
           IF WS-ALERT-TXT NOT = SPACES
               MOVE LAB-MEMBER TO WS-ALERT-MEM
               MOVE LANTIBI TO LAB-ANTIB
               EXEC CICS WRITEQ TD QUEUE('DYTR') FROM(WS-ALERT)
               END-EXEC.
       F-030.
           EXEC CICS REWRITE FILE('DYLABR') FROM(LAB-REC)
                RESP(WS-RESP) END-EXEC.
           IF WS-RESP NOT = DFHRESP(NORMAL)
               EXEC CICS ABEND ABCODE('DY04') END-EXEC.
           IF WS-FEE > ZERO
               MOVE 'DY048I STORED - RAISE A FEE NOTE' TO CA-MSG
           ELSE
               MOVE 'DY049I STORED - NO CHARGE' TO CA-MSG.
       F-999.
           EXIT.
       Z-REPLY SECTION.
       Z-010.
           IF EIBAID = DFHPF3 OR EIBAID = DFHPF12
               MOVE SPACE TO CA-STEP
               EXEC CICS XCTL PROGRAM('DYC010') COMMAREA(CA-AREA)
               END-EXEC.
           MOVE 'S' TO CA-STEP.
           MOVE CA-MSG TO LABMSGO.
           EXEC CICS SEND MAP('LABS') MAPSET('DYM04') END-EXEC.
           EXEC CICS RETURN TRANSID('DY04') COMMAREA(CA-AREA)
           END-EXEC.
